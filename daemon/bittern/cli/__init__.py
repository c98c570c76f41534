"""The `bittern` command."""
