"""One hash-chained record of what has happened, from which traces and events are sent on."""
