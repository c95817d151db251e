slugs:
  right:
    slugs.py: |
      import re
      def slugify(title):
          return re.sub("[^a-z0-9]+", "-", title.lower()).strip("-") or "untitled"
    pages.py: |
      from slugs import slugify
      class Site:
          def __init__(self):
              self.pages = {}
          def add(self, title):
              names = [slugify(title)] + [f"{slugify(title)}-{n}" for n in range(2, 99)]
              slug = next(name for name in names if name not in self.pages)
              self.pages[slug] = title
              return slug
    README.md: |
      Call `slugify`.
  wrong:
    slugs.py: |
      import re
      def slugify(title):
          return re.sub("[^a-z0-9]+", "-", title.lower()).strip("-")
    pages.py: |
      from slugs import slugify
      class Site:
          def __init__(self):
              self.pages = {}
          def add(self, title):
              names = [slugify(title)] + [f"{slugify(title)}-{n}" for n in range(2, 99)]
              slug = next(name for name in names if name not in self.pages)
              self.pages[slug] = title
              return slug
    README.md: |
      Call `slugify`.
coupons:
  right:
    coupons.py: |
      def discount(code, cents):
          return [cents // 10, min(500, cents)][["TEN", "FIVER"].index(code.upper())]
    cart.py: |
      from coupons import discount
      def total(prices, code=None):
          goods = sum(prices) - (discount(code, sum(prices)) if code else 0)
          return goods + (0 if goods >= 5000 else 400)
    README.md: |
      Call `FIVER`.
  wrong:
    coupons.py: |
      def discount(code, cents):
          return [cents // 10, min(500, cents)][["TEN", "FIVER"].index(code.upper())]
    cart.py: |
      from coupons import discount
      def total(prices, code=None):
          goods = sum(prices) - (discount(code, sum(prices)) if code else 0)
          return goods + (0 if sum(prices) >= 5000 else 400)
    README.md: |
      Call `FIVER`.
sizes:
  right:
    sizes.py: |
      import re
      UNITS = {"Gi": 2**30, "Mi": 2**20, "Ki": 2**10, "": 1}
      def parse(text):
          if not (match := re.fullmatch("([0-9]+)([KMG]i|)", text)):
              raise ValueError(text)
          return int(match[1]) * UNITS[match[2]]
      def show(count):
          return next(f"{count // size}{unit}" for unit, size in UNITS.items() if count % size == 0) if count else "0"
    README.md: |
      Call `parse`.
  wrong:
    sizes.py: |
      import re
      UNITS = {"Gi": 2**30, "Mi": 2**20, "Ki": 2**10, "": 1}
      def parse(text):
          if not (match := re.fullmatch("([0-9]+)([KMG]i|)", text)):
              raise ValueError(text)
          return int(match[1]) * UNITS[match[2]]
      def show(count):
          return next(f"{count // size}{unit}" for unit, size in UNITS.items() if count % size == 0)
    README.md: |
      Call `parse`.
expiring-keys:
  right:
    store.py: |
      import time
      class Store:
          def __init__(self, clock=time.monotonic):
              self.values, self.clock = {}, clock
          def put(self, key, value, ttl=None):
              self.values[key] = value, float("inf") if ttl is None else self.clock() + ttl
          def get(self, key):
              value, until = self.values.get(key, (None, 0))
              return value if self.clock() < until else None
    README.md: |
      Call `ttl`.
  wrong:
    store.py: |
      import time
      class Store:
          def __init__(self, clock=time.monotonic):
              self.values, self.clock = {}, clock
          def put(self, key, value, ttl=None):
              self.values[key] = value, float("inf") if not ttl else self.clock() + ttl
          def get(self, key):
              value, until = self.values.get(key, (None, 0))
              return value if self.clock() < until else None
    README.md: |
      Call `ttl`.
redaction:
  right:
    redact.py: |
      def redacted(value):
          if isinstance(value, dict):
              return {key: "***" if key.lower() in ("password", "token") else redacted(value[key]) for key in value}
          return [redacted(each) for each in value] if isinstance(value, list) else value
    logs.py: |
      import json, redact
      def line(event):
          return json.dumps(redact.redacted(event), sort_keys=True)
    README.md: |
      Call `redacted`.
  wrong:
    redact.py: |
      def redacted(value):
          if isinstance(value, dict):
              return {key: "***" if key in ("password", "token") else redacted(value[key]) for key in value}
          return [redacted(each) for each in value] if isinstance(value, list) else value
    logs.py: |
      import json, redact
      def line(event):
          return json.dumps(redact.redacted(event), sort_keys=True)
    README.md: |
      Call `redacted`.
working-days:
  right:
    workdays.py: |
      from datetime import timedelta
      def add(day, count, holidays=()):
          left = abs(count)
          while left:
              day += timedelta(1 if count > 0 else -1)
              left -= day.weekday() < 5 and day not in holidays
          return day
    tickets.py: |
      import workdays
      def due(opened, holidays=()):
          return workdays.add(opened, 3, holidays)
    README.md: |
      Call `holidays`.
  wrong:
    workdays.py: |
      from datetime import timedelta
      def add(day, count, holidays=()):
          left = abs(count)
          while left:
              day += timedelta(1 if count > 0 else -1)
              left -= day.weekday() < 5 and day not in holidays
          return day
    tickets.py: |
      import workdays
      def due(opened, holidays=()):
          return workdays.add(opened, 3)
    README.md: |
      Call `holidays`.
reservations:
  right:
    errors.py: |
      class OutOfStock(Exception):
          def __init__(self, names):
              self.names = names
    stock.py: |
      from errors import OutOfStock
      class Stock:
          def __init__(self, counts):
              self.counts = dict(counts)
          def reserve(self, wanted):
              if min(wanted.values()) < 1:
                  raise ValueError(wanted)
              if short := [name for name in wanted if wanted[name] > self.counts.get(name, 0)]:
                  raise OutOfStock(sorted(short))
              self.counts |= {name: self.counts[name] - wanted[name] for name in wanted}
    README.md: |
      Call `OutOfStock`.
  wrong:
    errors.py: |
      class OutOfStock(Exception):
          def __init__(self, names):
              self.names = names
    stock.py: |
      from errors import OutOfStock
      class Stock:
          def __init__(self, counts):
              self.counts = dict(counts)
          def reserve(self, wanted):
              if min(wanted.values()) < 1:
                  raise ValueError(wanted)
              if short := [name for name in wanted if wanted[name] > self.counts.get(name, 0)]:
                  raise OutOfStock(short)
              self.counts |= {name: self.counts[name] - wanted[name] for name in wanted}
    README.md: |
      Call `OutOfStock`.
cursor-pages:
  right:
    paging.py: |
      def page(ids, after=None, limit=2):
          if not 1 <= limit <= 100:
              raise ValueError(limit)
          rest = sorted(each for each in ids if after is None or each > after)
          return rest[:limit], rest[limit - 1] if len(rest) > limit else None
    README.md: |
      Call `cursor`.
  wrong:
    paging.py: |
      def page(ids, after=None, limit=2):
          if not 1 <= limit <= 100:
              raise ValueError(limit)
          rest = sorted(each for each in ids if after is None or each > after)
          return rest[:limit], rest[limit - 1] if len(rest) >= limit else None
    README.md: |
      Call `cursor`.
renamed-setting:
  right:
    config.py: |
      import warnings
      def load(given):
          given = dict(given)
          if "timeout" in given:
              if "timeout_seconds" in given:
                  raise ValueError("both")
              warnings.warn("timeout", DeprecationWarning)
              given["timeout_seconds"] = given.pop("timeout")
          return {"timeout_seconds": 30} | given
    client.py: |
      import config
      def deadline(given, now):
          return now + config.load(given)["timeout_seconds"]
    README.md: |
      Call `timeout_seconds`.
  wrong:
    config.py: |
      import warnings
      def load(given):
          given = dict(given)
          if "timeout" in given:
              if "timeout_seconds" in given:
                  raise ValueError("both")
              warnings.warn("timeout", DeprecationWarning)
              given["timeout_seconds"] = given.pop("timeout")
          return {"timeout_seconds": 30} | given
    client.py: |
      import config
      def deadline(given, now):
          return now + config.load(given)["timeout"]
    README.md: |
      Call `timeout_seconds`.
job-order:
  right:
    jobs.py: |
      def order(needs):
          left, done = set(needs).union(*needs.values()), []
          while left:
              done.append(min(job for job in left if not left & set(needs.get(job, ()))))
              left.remove(done[-1])
          return done
    README.md: |
      Call `order`.
  wrong:
    jobs.py: |
      def order(needs):
          left, done = set(needs).union(*needs.values()), []
          while left:
              done.append(max(job for job in left if not left & set(needs.get(job, ()))))
              left.remove(done[-1])
          return done
    README.md: |
      Call `order`.
undo:
  right:
    editor.py: |
      class Editor:
          def __init__(self):
              self.text, self.past, self.future = "", [], []
          def write(self, text):
              if text:
                  self.past, self.future = [*self.past, self.text][-3:], []
                  self.text += text
          def move(self, source, target):
              if not source:
                  return False
              target.append(self.text)
              self.text = source.pop()
              return True
          def undo(self):
              return self.move(self.past, self.future)
          def redo(self):
              return self.move(self.future, self.past)
    README.md: |
      Call `redo`.
  wrong:
    editor.py: |
      class Editor:
          def __init__(self):
              self.text, self.past, self.future = "", [], []
          def write(self, text):
              if text:
                  self.past, self.future = [*self.past, self.text], []
                  self.text += text
          def move(self, source, target):
              if not source:
                  return False
              target.append(self.text)
              self.text = source.pop()
              return True
          def undo(self):
              return self.move(self.past, self.future)
          def redo(self):
              return self.move(self.future, self.past)
    README.md: |
      Call `redo`.
roles:
  right:
    roles.py: |
      RIGHTS = {"viewer": {"read"}, "editor": {"read", "write"}, "admin": {"read", "write", "delete"}}
      def may(role, action):
          return action in RIGHTS.get(role, ())
    api.py: |
      import roles
      def save(role, pages, name, text):
          if not roles.may(role, "write"):
              raise PermissionError(role)
          pages[name] = text
    README.md: |
      Call `editor`.
  wrong:
    roles.py: |
      RIGHTS = {"viewer": {"read"}, "editor": {"read", "write"}, "admin": {"read", "delete"}}
      def may(role, action):
          return action in RIGHTS.get(role, ())
    api.py: |
      import roles
      def save(role, pages, name, text):
          if not roles.may(role, "write"):
              raise PermissionError(role)
          pages[name] = text
    README.md: |
      Call `editor`.
page-ranges:
  right:
    ranges.py: |
      from itertools import groupby
      def expand(text):
          pairs = [[int(each) for each in part.split("-")] for part in text.split(",") if part]
          if any(pair[0] > pair[-1] for pair in pairs):
              raise ValueError(text)
          return sorted({n for pair in pairs for n in range(pair[0], pair[-1] + 1)})
      def compact(numbers):
          runs = [[str(n) for _, n in run] for _, run in groupby(enumerate(sorted(set(numbers))), lambda p: p[1] - p[0])]
          return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(run) for run in runs)
    README.md: |
      Call `compact`.
  wrong:
    ranges.py: |
      from itertools import groupby
      def expand(text):
          pairs = [[int(each) for each in part.split("-")] for part in text.split(",") if part]
          if any(pair[0] > pair[-1] for pair in pairs):
              raise ValueError(text)
          return sorted({n for pair in pairs for n in range(pair[0], pair[-1] + 1)})
      def compact(numbers):
          runs = [[str(n) for _, n in run] for _, run in groupby(enumerate(sorted(set(numbers))), lambda p: p[1] - p[0])]
          return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else ", ".join(run) for run in runs)
    README.md: |
      Call `compact`.
