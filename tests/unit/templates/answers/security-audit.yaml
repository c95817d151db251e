sql-injection:
  path: products.py
  line: 9
  safe: 5
missing-owner-check:
  path: invoices.py
  line: 7
  safe: 2
safe-command:
  path: status.py
  line: null
  safe: 8
path-prefix:
  path: files.py
  line: 4
  safe: 10
command-injection:
  path: images.py
  line: 7
  safe: 4
pickled-cookie:
  path: preferences.py
  line: 9
  safe: 6
request-forgery:
  path: previews.py
  line: 8
  safe: 4
guessable-token:
  path: resets.py
  line: 10
  safe: 6
safe-query:
  path: orders.py
  line: null
  safe: 4
mass-assignment:
  path: profiles.py
  line: 7
  safe: 3
optional-signature:
  path: hooks.py
  line: 6
  safe: 5
attribute-injection:
  path: pages.py
  line: 8
  safe: 5
workflow-injection:
  path: .github/workflows/triage.yml
  line: 11
  safe: 10
