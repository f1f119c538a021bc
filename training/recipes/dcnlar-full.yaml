# The shipped dcnlar-full. It takes a GPU.
base: dcnlar-lite-long
preset: full
learning_rate: 1.5e-3
