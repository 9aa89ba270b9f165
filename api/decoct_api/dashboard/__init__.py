"""The web interface: pages rendered here, with one small script and nothing from other sites."""
