"""The bundled components. They load like any other plugin, and use the public hooks alone."""
