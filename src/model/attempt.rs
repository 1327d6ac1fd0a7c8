//! One supervised attempt at a job.
