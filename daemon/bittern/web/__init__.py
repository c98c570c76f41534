"""The base's dashboard and its JSON API. docs/api.md describes the API."""
