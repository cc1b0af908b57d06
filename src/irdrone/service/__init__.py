"""`irdrone watch`: cameras, alerts, their delivery, and the web page."""
