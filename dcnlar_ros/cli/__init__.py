"""The `dcnlar` command."""
