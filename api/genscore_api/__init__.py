"""The ways in: HTTP routes, web page, command line and MLflow hook."""
