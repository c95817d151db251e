"""What a person does to runs, and reads of them. `omc` and the web server share it."""
