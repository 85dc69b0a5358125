//! A parser, printer and control-flow graph for PTX, the assembly language of CUDA.

#![forbid(unsafe_code)]
