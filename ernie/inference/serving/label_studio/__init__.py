"""Label Studio's ML backend protocol: `config` reads a project's interface, `results` fills it, `backend` replies."""
