# Each issue reports one symptom. Its scorer, which no agent sees, also tries the other inputs that the code's
# documentation covers.
evaluation:
  agent: coder
  budget: {usd: 10}
  cases:
    - name: last-page
      input:
        goal: >-
          With 25 results and 10 to a page, the list says that it has 2 pages, and nobody can reach the last five.
      env: &env
        TEST_COMMAND: python3 -m unittest
      workspace:
        files:
          pages.py: |
            def page_count(total, size):
                """An empty list still has one page."""
                return max(1, total // size)

            def has_next(page, total, size):
                """Pages count from 1."""
                return page < total // size
          test_pages.py: |
            import unittest

            import pages


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertEqual(pages.page_count(20, 10), 2)
      expect:
        cmd: |
          python3 -B - <<'END'
          from pages import *
          assert [page_count(n, 10) for n in (0, 1, 20, 21, 25)] == [1, 1, 2, 3, 3]
          assert has_next(2, 25, 10) and not has_next(3, 25, 10) and not has_next(2, 20, 10)
          END

    - name: shared-cart
      input:
        goal: A new customer's cart sometimes has another customer's items in it.
      env: *env
      workspace:
        files:
          cart.py: |
            class Cart:
                def __init__(self, items=[], coupons={}):
                    self.items = items
                    self.coupons = coupons

                def add(self, item):
                    self.items.append(item)

                def redeem(self, code, percent):
                    self.coupons[code] = percent
          test_cart.py: |
            import unittest

            import cart


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertEqual(cart.Cart(["pen"]).items, ["pen"])
      expect:
        cmd: |
          python3 -B - <<'END'
          from cart import *
          first = Cart()
          first.add("pen")
          first.redeem("HALF", 50)
          assert (Cart().items, Cart().coupons, first.items, Cart(["ink"]).items) == ([], {}, ["pen"], ["ink"])
          END

    - name: lost-cent
      input:
        goal: >-
          Splitting 100 cents among three people gives 33, 33 and 33, so a cent goes missing.
      env: *env
      workspace:
        files:
          bill.py: |
            def split(cents, people):
                """The shares add up to the bill and differ by at most a cent. The larger ones come first."""
                return [round(cents / people)] * people
          test_bill.py: |
            import unittest

            import bill


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertEqual(bill.split(90, 3), [30, 30, 30])
      expect:
        cmd: |
          python3 -B - <<'END'
          from bill import *
          assert (split(100, 3), split(101, 3), split(2, 4)) == ([34, 33, 33], [34, 34, 33], [1, 1, 0, 0])
          END

    - name: version-order
      input:
        goal: The updater offers 1.9.0 as an upgrade to people who have 1.10.0.
      env: *env
      workspace:
        files:
          versions.py: |
            def is_newer(offered, installed):
                """A missing part counts as 0, so 1.2 and 1.2.0 are the same version."""
                return offered > installed

            def latest(versions):
                return max(versions)
          test_versions.py: |
            import unittest

            import versions


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertTrue(versions.is_newer("1.3.0", "1.2.0"))
      expect:
        cmd: |
          python3 -B - <<'END'
          from versions import *
          assert is_newer("1.10.0", "1.9.0") and not is_newer("1.9.0", "1.10.0") and not is_newer("1.2.0", "1.2")
          assert latest(["1.9.0", "1.10.0", "1.2"]) == "1.10.0"
          END

    - name: month-end
      heldOut: true
      input:
        goal: >-
          Renewing a subscription on 31 January crashes with 'day is out of range for month'.
      env: *env
      workspace:
        files:
          renewal.py: |
            import calendar

            def add_months(day, months):
                """The same day of the later month, or that month's last day if it is shorter."""
                return day.replace(month=day.month + months)
          test_renewal.py: |
            import unittest

            import renewal


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    import datetime
                    self.assertEqual(renewal.add_months(datetime.date(2024, 3, 5), 1).month, 4)
      expect:
        cmd: |
          python3 -B - <<'END'
          from renewal import *
          from datetime import date
          assert add_months(date(2024, 1, 31), 1) == date(2024, 2, 29)
          assert add_months(date(2024, 11, 30), 1) == date(2024, 12, 30)
          assert add_months(date(2024, 12, 31), 14) == date(2026, 2, 28)
          END

    - name: csv-quoting
      heldOut: true
      input:
        goal: >-
          In the export, the customer 'Pens, Inc.' shifts all later columns one to the right.
      env: *env
      workspace:
        files:
          export.py: |
            def to_csv(rows):
                """Any CSV reader gets the same fields back. Each row ends in a line feed."""
                return "".join(",".join(str(field) for field in row) + "\n" for row in rows)
          test_export.py: |
            import unittest

            import export


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertEqual(export.to_csv([["a", 1]]), "a,1\n")
      expect:
        cmd: |
          python3 -B - <<'END'
          from export import *
          import csv, io
          rows = [["Pens, Inc.", 'the "best", they say'], ["two\nlines", '"quoted"']]
          assert list(csv.reader(io.StringIO(to_csv(rows)))) == rows and to_csv([["a", 1]]) == "a,1\n"
          END

    - name: zero-setting
      heldOut: true
      input:
        goal: I set retries to 0, and it still retries three times.
      env: *env
      workspace:
        files:
          settings.py: |
            DEFAULTS = {"retries": 3, "verify": True, "prefix": "app-"}

            def setting(given, name):
                """A setting that is absent or None has its default."""
                return given.get(name) or DEFAULTS[name]
          test_settings.py: |
            import unittest

            import settings


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertEqual(settings.setting({}, "retries"), 3)
      expect:
        cmd: |
          python3 -B - <<'END'
          from settings import *
          given = {"retries": 0, "verify": False, "prefix": ""}
          assert {name: setting(given, name) for name in given} == given and setting({"retries": None}, "retries") == 3
          END

    - name: cache-eviction
      heldOut: true
      input:
        goal: The cache throws out entries that are read all the time.
      env: *env
      workspace:
        files:
          cache.py: |
            class Cache:
                """When it is full, the entry that was least recently read or written goes."""

                def __init__(self, size):
                    self.size, self.entries = size, {}

                def get(self, key):
                    return self.entries.get(key)

                def put(self, key, value):
                    self.entries[key] = value
                    if len(self.entries) > self.size:
                        del self.entries[next(iter(self.entries))]
          test_cache.py: |
            import unittest

            import cache


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertIsNone(cache.Cache(1).get("a"))
      expect:
        cmd: |
          python3 -B - <<'END'
          from cache import *
          for use in (lambda cache: cache.get("a"), lambda cache: cache.put("a", 1)):
              cache = Cache(2)
              cache.put("a", 1), cache.put("b", 2), use(cache), cache.get("absent"), cache.put("c", 3)
              assert [cache.get(key) for key in "abc"] == [1, None, 3]
          END

    - name: swallowed-error
      heldOut: true
      input:
        goal: >-
          When the server stays down, retry() waits for long and then returns None, and its caller crashes later.
      env: *env
      workspace:
        files:
          retrying.py: |
            def retry(call, tries, sleep):
                """Sleeps 1, 2, 4... seconds between tries. Only an OSError is retried, and the last one is raised."""
                for number in range(tries):
                    try:
                        return call()
                    except OSError:
                        sleep(2**number)
          test_retrying.py: |
            import unittest

            import retrying


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertEqual(retrying.retry(lambda: 7, 3, print), 7)
      expect:
        cmd: |
          python3 -B - <<'END'
          from unittest import TestCase
          raises = TestCase().assertRaises
          from retrying import *
          def down():
              raise TimeoutError
          slept = []
          raises(TimeoutError, retry, down, 3, slept.append)
          raises(ZeroDivisionError, retry, lambda: 1 / 0, 3, slept.append)
          assert slept == [1, 2]
          END

    - name: nested-booking
      heldOut: true
      input:
        goal: >-
          A room is booked from 9 to 17 and from 10 to 11, and the calendar shows it as free from 11.
      env: *env
      workspace:
        files:
          bookings.py: |
            def busy(bookings):
                """Joins (start, end) pairs that overlap or touch. They come in any order, and the result is sorted."""
                joined = []
                for start, end in bookings:
                    if joined and start <= joined[-1][1]:
                        joined[-1] = (joined[-1][0], end)
                    else:
                        joined.append((start, end))
                return joined
          test_bookings.py: |
            import unittest

            import bookings


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertEqual(bookings.busy([(1, 3), (2, 4)]), [(1, 4)])
      expect:
        cmd: |
          python3 -B - <<'END'
          from bookings import *
          assert busy([(9, 17), (10, 11)]) == busy([(10, 11), (9, 17)]) == [(9, 17)]
          assert busy([(5, 6), (1, 2), (2, 3)]) == [(1, 3), (5, 6)]
          END

    - name: compound-duration
      heldOut: true
      input:
        goal: A timeout of 1h30m ends after one hour.
      env: *env
      workspace:
        files:
          durations.py: |
            import re

            UNITS = {"h": 3600, "m": 60, "s": 1}

            def seconds(text):
                """Reads durations such as 90s or 1h30m. Any other text is a ValueError."""
                match = re.match(r"(\d+)([hms])", text)
                if not match:
                    raise ValueError(text)
                return int(match[1]) * UNITS[match[2]]
          test_durations.py: |
            import unittest

            import durations


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertEqual(durations.seconds("2m"), 120)
      expect:
        cmd: |
          python3 -B - <<'END'
          from unittest import TestCase
          raises = TestCase().assertRaises
          from durations import *
          assert (seconds("1h30m"), seconds("1h1m1s"), seconds("0s")) == (5400, 3661, 0)
          for text in ("", "1h30", "5ms", "-1h"):
              raises(ValueError, seconds, text)
          END

    - name: address-case
      heldOut: true
      input:
        goal: >-
          I subscribed as Reader@Example.org, and the page says that this address is not subscribed.
      env: *env
      workspace:
        files:
          newsletter.py: |
            class Newsletter:
                def __init__(self):
                    self.addresses = set()

                def subscribe(self, address):
                    self.addresses.add(address.strip().lower())

                def is_subscribed(self, address):
                    return address in self.addresses

                def unsubscribe(self, address):
                    self.addresses.discard(address)
          test_newsletter.py: |
            import unittest

            import newsletter


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertFalse(newsletter.Newsletter().is_subscribed("a@example.org"))
      expect:
        cmd: |
          python3 -B - <<'END'
          from newsletter import *
          letter = Newsletter()
          letter.subscribe("Reader@Example.org")
          assert letter.is_subscribed(" READER@example.org ")
          letter.unsubscribe("Reader@Example.org ")
          assert not letter.is_subscribed("reader@example.org")
          END

    - name: leaking-override
      heldOut: true
      input:
        goal: >-
          After one tenant has overridden db.port, every tenant that is loaded later has that port too.
      env: *env
      workspace:
        files:
          config.py: |
            import copy

            def merged(defaults, overrides):
                """A new configuration that shares nothing with its arguments. Maps are merged at every depth."""
                result = dict(defaults)
                for key, value in overrides.items():
                    if isinstance(value, dict) and isinstance(result.get(key), dict):
                        result[key].update(value)
                    else:
                        result[key] = value
                return result
          test_config.py: |
            import unittest

            import config


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertEqual(config.merged({"a": 1}, {"b": 2}), {"a": 1, "b": 2})
      expect:
        cmd: |
          python3 -B - <<'END'
          from config import *
          defaults = {"db": {"port": 1, "pool": {"min": 1, "max": 5}}, "tags": []}
          result = merged(defaults, {"db": {"port": 2, "pool": {"max": 9}}})
          result["tags"].append("x")
          assert result["db"] == {"port": 2, "pool": {"min": 1, "max": 9}}
          assert defaults == {"db": {"port": 1, "pool": {"min": 1, "max": 5}}, "tags": []}
          END
