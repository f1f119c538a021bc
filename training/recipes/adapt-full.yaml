base: adapt
method: dcnlar
preset: full
colour_reuse: 6
