changed-unit:
  path: client.py
  line: 3
empty-average:
  path: report.py
  line: 4
sound-refactoring: null
lock-on-error:
  path: wallet.py
  line: 6
cache-key:
  path: prices.py
  line: 6
caller-left-behind:
  path: users.py
  line: 4
sorted-by-input:
  path: search.py
  line: 5
guarded-elsewhere: null
retried-charge:
  path: checkout.py
  line: 6
removal-in-loop:
  path: sessions.py
  line: 6
missing-await:
  path: uploads.py
  line: 4
stored-format:
  path: jobs.py
  line: 5
sound-fix: null
