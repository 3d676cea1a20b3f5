"""What a feature is made of: settings, and the run under assembly."""
