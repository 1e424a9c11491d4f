"""The commands export, server and client."""
