//! What a running replica knows of a request.
