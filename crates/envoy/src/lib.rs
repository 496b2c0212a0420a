//! Renders the model as Envoy resources, and writes the bootstrap.
