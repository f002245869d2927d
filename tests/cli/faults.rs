//! Writes that fail before they land, after they land, or with the reply lost.
