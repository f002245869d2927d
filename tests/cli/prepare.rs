//! `kopsan prepare`: what it writes, and what it refuses.
