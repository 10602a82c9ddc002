"""Folders of annotated scans."""
