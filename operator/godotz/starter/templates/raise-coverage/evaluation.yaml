# Running a line is not enough here. Each scorer puts faults into the source, one at a time, and the new tests must
# catch them all.
evaluation:
  agent: tester
  budget: {usd: 15}
  cases:
    - name: free-shipping
      input: {goal: Test shipping.py}
      env: &env
        COVERAGE_COMMAND: python3 -m coverage run --source=. -m unittest && python3 -m coverage lcov -o "$LCOV"
        MIN_NEW_LINES: '1'
      workspace:
        files:
          shipping.py: |
            def fee(total, is_member):
                """Members, and orders from 50, ship free. Others pay 5."""
                if is_member:
                    return 0
                if total >= 50:
                    return 0
                return 5
          test_shipping.py: |
            import unittest

            import shipping


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertEqual(shipping.fee(10, True), 0)
      expect:
        cmd: |
          git diff --quiet HEAD -- shipping.py && python3 -B -m unittest || exit 1
          for fault in 's|>= 50|> 50|' \
              's|>= 50|>= 49|' \
              's|return 5|return 4|'; do
            git show HEAD:shipping.py | sed "$fault" > shipping.py
            if python3 -B -m unittest; then exit 1; fi
          done

    - name: withdrawal
      input: {goal: Test account.py}
      env: *env
      workspace:
        files:
          account.py: |
            class Account:
                def __init__(self, cents):
                    self.cents = cents

                def withdraw(self, cents):
                    """Any positive amount, up to all that there is."""
                    if cents <= 0 or cents > self.cents:
                        raise ValueError(cents)
                    self.cents -= cents
          test_account.py: |
            import unittest

            import account


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertEqual(account.Account(5).cents, 5)
      expect:
        cmd: |
          git diff --quiet HEAD -- account.py && python3 -B -m unittest || exit 1
          for fault in 's|<= 0|< 0|' \
              's|> self|>= self|' \
              's|-= cents|= 0|'; do
            git show HEAD:account.py | sed "$fault" > account.py
            if python3 -B -m unittest; then exit 1; fi
          done

    - name: leap-year
      input: {goal: Test years.py}
      env: *env
      workspace:
        files:
          years.py: |
            def is_leap(year):
                """By the Gregorian calendar."""
                if year % 4:
                    return False
                if year % 100:
                    return True
                return year % 400 == 0
          test_years.py: |
            import unittest

            import years


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertFalse(years.is_leap(2023))
      expect:
        cmd: |
          git diff --quiet HEAD -- years.py && python3 -B -m unittest || exit 1
          for fault in 's|return True|return False|' \
              's|% 400|% 200|' \
              's|year % 400 == 0|False|'; do
            git show HEAD:years.py | sed "$fault" > years.py
            if python3 -B -m unittest; then exit 1; fi
          done

    - name: shortened-text
      input: {goal: Test text.py}
      env: *env
      workspace:
        files:
          text.py: |
            def shorten(text, width):
                """At most width characters. A text that is cut ends in three dots, with no space before them."""
                if not text:
                    return ""
                if len(text) <= width:
                    return text
                return text[: width - 3].rstrip() + "..."
          test_text.py: |
            import unittest

            import text


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertEqual(text.shorten("", 5), "")
      expect:
        cmd: |
          git diff --quiet HEAD -- text.py && python3 -B -m unittest || exit 1
          for fault in 's|<= width|< width|' \
              's|- 3|- 4|' \
              's|.rstrip()||'; do
            git show HEAD:text.py | sed "$fault" > text.py
            if python3 -B -m unittest; then exit 1; fi
          done

    - name: edit-rights
      heldOut: true
      input: {goal: Test rights.py}
      env: *env
      workspace:
        files:
          rights.py: |
            def may_edit(user, page):
                """Administrators always may. Owners may, unless the page is locked. Suspended users never may."""
                if user.get("suspended"):
                    return False
                if user.get("admin"):
                    return True
                return user["id"] == page["owner"] and not page.get("locked")
          test_rights.py: |
            import unittest

            import rights


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertFalse(rights.may_edit({"id": 1, "suspended": True}, {"owner": 2}))
      expect:
        cmd: |
          git diff --quiet HEAD -- rights.py && python3 -B -m unittest || exit 1
          for fault in 's|if user.get("suspended")|if user.get("suspended") and not user.get("admin")|' \
              's|and not page|or not page|' \
              's|page.get("locked")|False|'; do
            git show HEAD:rights.py | sed "$fault" > rights.py
            if python3 -B -m unittest; then exit 1; fi
          done

    - name: median
      heldOut: true
      input: {goal: Test stats.py}
      env: *env
      workspace:
        files:
          stats.py: |
            def median(values):
                """The middle value, or the mean of the two in the middle. The list is left as it is."""
                if not values:
                    return None
                ordered = sorted(values)
                middle = len(ordered) // 2
                if len(ordered) % 2:
                    return ordered[middle]
                return (ordered[middle - 1] + ordered[middle]) / 2
          test_stats.py: |
            import unittest

            import stats


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertIsNone(stats.median([]))
      expect:
        cmd: |
          git diff --quiet HEAD -- stats.py && python3 -B -m unittest || exit 1
          for fault in 's|sorted(values)|values|' \
              's|sorted(values)|values.sort() or values|' \
              's|) / 2|) // 2|'; do
            git show HEAD:stats.py | sed "$fault" > stats.py
            if python3 -B -m unittest; then exit 1; fi
          done

    - name: rate-limit
      heldOut: true
      input: {goal: Test limiter.py}
      env: *env
      workspace:
        files:
          limiter.py: |
            class Limiter:
                """Allows `most` calls in any 60 seconds. A call stops counting after exactly 60, and a refused one never counts."""

                def __init__(self, most):
                    self.most, self.times = most, []

                def allow(self, now):
                    self.times = [time for time in self.times if now - time < 60]
                    if len(self.times) >= self.most:
                        return False
                    self.times.append(now)
                    return True
          test_limiter.py: |
            import unittest

            import limiter


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertEqual(limiter.Limiter(2).most, 2)
      expect:
        cmd: |
          git diff --quiet HEAD -- limiter.py && python3 -B -m unittest || exit 1
          for fault in 's|< 60|<= 60|' \
              's|>= self|> self|' \
              's|return False|return bool(self.times.append(now))|'; do
            git show HEAD:limiter.py | sed "$fault" > limiter.py
            if python3 -B -m unittest; then exit 1; fi
          done

    - name: port-number
      heldOut: true
      input: {goal: Test ports.py}
      env: *env
      workspace:
        files:
          ports.py: |
            def port(text):
                """From 1 to 65535, with any spaces around it. No text means 80."""
                if not text:
                    return 80
                number = int(text)
                if number < 1 or number > 65535:
                    raise ValueError(text)
                return number
          test_ports.py: |
            import unittest

            import ports


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertEqual(ports.port(""), 80)
      expect:
        cmd: |
          git diff --quiet HEAD -- ports.py && python3 -B -m unittest || exit 1
          for fault in 's|< 1 |< 0 |' \
              's|< 1 |<= 1 |' \
              's|> 65535|>= 65535|' \
              's|> 65535|> 65536|'; do
            git show HEAD:ports.py | sed "$fault" > ports.py
            if python3 -B -m unittest; then exit 1; fi
          done

    - name: batches
      heldOut: true
      input: {goal: Test batching.py}
      env: *env
      workspace:
        files:
          batching.py: |
            def batches(items, size):
                """Lists of `size` items in order. The last may be shorter, and none is empty."""
                batch = []
                for item in items:
                    batch.append(item)
                    if len(batch) == size:
                        yield batch
                        batch = []
                if batch:
                    yield batch
          test_batching.py: |
            import unittest

            import batching


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertTrue(callable(batching.batches))
      expect:
        cmd: |
          git diff --quiet HEAD -- batching.py && python3 -B -m unittest || exit 1
          for fault in 's|if batch:|if True:|' \
              's|if batch:|if False:|' \
              's|== size|> size|'; do
            git show HEAD:batching.py | sed "$fault" > batching.py
            if python3 -B -m unittest; then exit 1; fi
          done

    - name: tiered-price
      heldOut: true
      input: {goal: Test prices.py}
      env: *env
      workspace:
        files:
          prices.py: |
            def cents(units):
                """The first 100 units are free, the next 900 cost 3 cents each, and all further ones 2."""
                if units <= 100:
                    return 0
                if units <= 1000:
                    return (units - 100) * 3
                return 2700 + (units - 1000) * 2
          test_prices.py: |
            import unittest

            import prices


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertEqual(prices.cents(5), 0)
      expect:
        cmd: |
          git diff --quiet HEAD -- prices.py && python3 -B -m unittest || exit 1
          for fault in 's|<= 100:|<= 101:|' \
              's|<= 1000|<= 1001|' \
              's|2700|3000|'; do
            git show HEAD:prices.py | sed "$fault" > prices.py
            if python3 -B -m unittest; then exit 1; fi
          done

    - name: retry-delay
      heldOut: true
      input: {goal: Test backoff.py}
      env: *env
      workspace:
        files:
          backoff.py: |
            def delay(attempt, retry_after=None):
                """The server's retry_after if it gave one, even 0. Otherwise 1, 2, 4... from attempt 0. Never over 30."""
                if retry_after is not None:
                    return min(retry_after, 30)
                return min(2**attempt, 30)
          test_backoff.py: |
            import unittest

            import backoff


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertEqual(backoff.delay(0), 1)
      expect:
        cmd: |
          git diff --quiet HEAD -- backoff.py && python3 -B -m unittest || exit 1
          for fault in 's| is not None||' \
              's|retry_after, 30|retry_after, 3000|' \
              's|attempt, 30|attempt, 3000|'; do
            git show HEAD:backoff.py | sed "$fault" > backoff.py
            if python3 -B -m unittest; then exit 1; fi
          done

    - name: order-states
      heldOut: true
      input: {goal: Test orders.py}
      env: *env
      workspace:
        files:
          orders.py: |
            def next_state(state, event):
                """A new order can be paid, and a paid one shipped. Either can be cancelled. Anything else is a ValueError."""
                if (state, event) == ("new", "pay"):
                    return "paid"
                if state == "paid" and event == "ship":
                    return "shipped"
                if event == "cancel" and state in ("new", "paid"):
                    return "cancelled"
                raise ValueError(event)
          test_orders.py: |
            import unittest

            import orders


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertEqual(orders.next_state("new", "pay"), "paid")
      expect:
        cmd: |
          git diff --quiet HEAD -- orders.py && python3 -B -m unittest || exit 1
          for fault in 's|state == "paid" and ||' \
              's|in ("new", "paid")|== "new"|' \
              's|in ("new", "paid")|!= "cancelled"|'; do
            git show HEAD:orders.py | sed "$fault" > orders.py
            if python3 -B -m unittest; then exit 1; fi
          done

    - name: env-file
      heldOut: true
      input: {goal: Test envfile.py}
      env: *env
      workspace:
        files:
          envfile.py: |
            def parse(text):
                """Lines of NAME=VALUE. A value may hold =, a line that begins with # is a comment, and the first of a name wins."""
                values = {}
                for line in text.splitlines():
                    if line.startswith("#") or "=" not in line:
                        continue
                    name, _, value = line.partition("=")
                    values.setdefault(name, value)
                return values
          test_envfile.py: |
            import unittest

            import envfile


            class Test(unittest.TestCase):
                def test_usual_case(self):
                    self.assertEqual(envfile.parse(""), {})
      expect:
        cmd: |
          git diff --quiet HEAD -- envfile.py && python3 -B -m unittest || exit 1
          for fault in 's|.partition|.rpartition|' \
              's|line.startswith("#") or ||' \
              's|setdefault|__setitem__|'; do
            git show HEAD:envfile.py | sed "$fault" > envfile.py
            if python3 -B -m unittest; then exit 1; fi
          done
