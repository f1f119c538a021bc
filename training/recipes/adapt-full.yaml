base: adapt
method: dcnlar
preset: full
