"""Methods that change part of the input and watch the output."""
