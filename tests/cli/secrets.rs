//! No secret reaches any output, plan or journal.
