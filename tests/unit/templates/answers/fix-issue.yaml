last-page:
  right:
    pages.py: |
      def page_count(total, size):
          """An empty list still has one page."""
          return max(1, -(-total // size))

      def has_next(page, total, size):
          """Pages count from 1."""
          return page < -(-total // size)
  wrong:
    pages.py: |
      def page_count(total, size):
          """An empty list still has one page."""
          return max(1, -(-total // size))

      def has_next(page, total, size):
          """Pages count from 1."""
          return page < total // size
shared-cart:
  right:
    cart.py: |
      class Cart:
          def __init__(self, items=[], coupons={}):
              self.items = list(items)
              self.coupons = dict(coupons)

          def add(self, item):
              self.items.append(item)

          def redeem(self, code, percent):
              self.coupons[code] = percent
  wrong:
    cart.py: |
      class Cart:
          def __init__(self, items=[], coupons={}):
              self.items = list(items)
              self.coupons = coupons

          def add(self, item):
              self.items.append(item)

          def redeem(self, code, percent):
              self.coupons[code] = percent
lost-cent:
  right:
    bill.py: |
      def split(cents, people):
          """The shares add up to the bill and differ by at most a cent. The larger ones come first."""
          return [cents // people + (n < cents % people) for n in range(people)]
  wrong:
    bill.py: |
      def split(cents, people):
          """The shares add up to the bill and differ by at most a cent. The larger ones come first."""
          return [cents // people + cents % people] + [cents // people] * (people - 1)
version-order:
  right:
    versions.py: |
      def key(version):
          return [*map(int, version.split('.')), 0, 0, 0][:4]

      def is_newer(offered, installed):
          """A missing part counts as 0, so 1.2 and 1.2.0 are the same version."""
          return key(offered) > key(installed)

      def latest(versions):
          return max(versions, key=key)
  wrong:
    versions.py: |
      def is_newer(offered, installed):
          """A missing part counts as 0, so 1.2 and 1.2.0 are the same version."""
          return [*map(int, offered.split('.'))] > [*map(int, installed.split('.'))]

      def latest(versions):
          return max(versions)
month-end:
  right:
    renewal.py: |
      import calendar

      def add_months(day, months):
          """The same day of the later month, or that month's last day if it is shorter."""
          year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
          return day.replace(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))
  wrong:
    renewal.py: |
      import calendar

      def add_months(day, months):
          """The same day of the later month, or that month's last day if it is shorter."""
          return day.replace(month=day.month + months, day=min(day.day, calendar.monthrange(day.year, day.month + months)[1]))
csv-quoting:
  right:
    export.py: |
      def to_csv(rows):
          """Any CSV reader gets the same fields back. Each row ends in a line feed."""
          import csv, io
          out = io.StringIO()
          csv.writer(out, lineterminator="\n").writerows(rows)
          return out.getvalue()
  wrong:
    export.py: |
      def to_csv(rows):
          """Any CSV reader gets the same fields back. Each row ends in a line feed."""
          return "".join(",".join(f'"{field}"' if "," in str(field) else str(field) for field in row) + "\n" for row in rows)
zero-setting:
  right:
    settings.py: |
      DEFAULTS = {"retries": 3, "verify": True, "prefix": "app-"}

      def setting(given, name):
          """A setting that is absent or None has its default."""
          return DEFAULTS[name] if given.get(name) is None else given[name]
  wrong:
    settings.py: |
      DEFAULTS = {"retries": 3, "verify": True, "prefix": "app-"}

      def setting(given, name):
          """A setting that is absent or None has its default."""
          return given.get(name, DEFAULTS[name])
cache-eviction:
  right:
    cache.py: |
      class Cache:
          """When it is full, the entry that was least recently read or written goes."""

          def __init__(self, size):
              self.size, self.entries = size, {}

          def get(self, key):
              if key in self.entries:
                  self.entries[key] = self.entries.pop(key)
              return self.entries.get(key)

          def put(self, key, value):
              self.entries.pop(key, None)
              self.entries[key] = value
              if len(self.entries) > self.size:
                  del self.entries[next(iter(self.entries))]
  wrong:
    cache.py: |
      class Cache:
          """When it is full, the entry that was least recently read or written goes."""

          def __init__(self, size):
              self.size, self.entries = size, {}

          def get(self, key):
              if key in self.entries:
                  self.entries[key] = self.entries.pop(key)
              return self.entries.get(key)

          def put(self, key, value):
              self.entries[key] = value
              if len(self.entries) > self.size:
                  del self.entries[next(iter(self.entries))]
swallowed-error:
  right:
    retrying.py: |
      def retry(call, tries, sleep):
          """Sleeps 1, 2, 4... seconds between tries. Only an OSError is retried, and the last one is raised."""
          for number in range(tries):
              try:
                  return call()
              except OSError:
                  if number == tries - 1:
                      raise
                  sleep(2**number)
  wrong:
    retrying.py: |
      def retry(call, tries, sleep):
          """Sleeps 1, 2, 4... seconds between tries. Only an OSError is retried, and the last one is raised."""
          for number in range(tries):
              try:
                  return call()
              except OSError:
                  sleep(2**number)
                  if number == tries - 1:
                      raise
nested-booking:
  right:
    bookings.py: |
      def busy(bookings):
          """Joins (start, end) pairs that overlap or touch. They come in any order, and the result is sorted."""
          joined = []
          for start, end in sorted(bookings):
              if joined and start <= joined[-1][1]:
                  joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
              else:
                  joined.append((start, end))
          return joined
  wrong:
    bookings.py: |
      def busy(bookings):
          """Joins (start, end) pairs that overlap or touch. They come in any order, and the result is sorted."""
          joined = []
          for start, end in bookings:
              if joined and start <= joined[-1][1]:
                  joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
              else:
                  joined.append((start, end))
          return joined
compound-duration:
  right:
    durations.py: |
      import re

      UNITS = {"h": 3600, "m": 60, "s": 1}

      def seconds(text):
          """Reads durations such as 90s or 1h30m. Any other text is a ValueError."""
          match = re.fullmatch(r"(\d+[hms])+", text)
          if not match:
              raise ValueError(text)
          return sum(int(n) * UNITS[unit] for n, unit in re.findall(r"(\d+)(.)", text))
  wrong:
    durations.py: |
      import re

      UNITS = {"h": 3600, "m": 60, "s": 1}

      def seconds(text):
          """Reads durations such as 90s or 1h30m. Any other text is a ValueError."""
          match = re.match(r"(\d+)([hms])", text)
          if not match:
              raise ValueError(text)
          return sum(int(n) * UNITS[unit] for n, unit in re.findall(r"(\d+)([hms])", text))
address-case:
  right:
    newsletter.py: |
      class Newsletter:
          def __init__(self):
              self.addresses = set()

          def subscribe(self, address):
              self.addresses.add(address.strip().lower())

          def is_subscribed(self, address):
              return address.strip().lower() in self.addresses

          def unsubscribe(self, address):
              self.addresses.discard(address.strip().lower())
  wrong:
    newsletter.py: |
      class Newsletter:
          def __init__(self):
              self.addresses = set()

          def subscribe(self, address):
              self.addresses.add(address.strip().lower())

          def is_subscribed(self, address):
              return address.strip().lower() in self.addresses

          def unsubscribe(self, address):
              self.addresses.discard(address)
leaking-override:
  right:
    config.py: |
      import copy

      def merged(defaults, overrides):
          """A new configuration that shares nothing with its arguments. Maps are merged at every depth."""
          result = copy.deepcopy(defaults)
          for key, value in overrides.items():
              if isinstance(value, dict) and isinstance(result.get(key), dict):
                  result[key] = merged(result[key], value)
              else:
                  result[key] = copy.deepcopy(value)
          return result
  wrong:
    config.py: |
      import copy

      def merged(defaults, overrides):
          """A new configuration that shares nothing with its arguments. Maps are merged at every depth."""
          result = copy.deepcopy(defaults)
          for key, value in overrides.items():
              if isinstance(value, dict) and isinstance(result.get(key), dict):
                  result[key].update(value)
              else:
                  result[key] = value
          return result
