"""The one application behind `omc serve` and `omc ui`. It has no state and no rights of its own."""
