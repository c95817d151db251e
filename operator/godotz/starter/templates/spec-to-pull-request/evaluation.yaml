# Each scorer, which no agent sees, tries the specification's details on the finished work. In a trial the sign-off
# passes unasked.
evaluation:
  agent: summary
  budget: {usd: 20}
  cases:
    - name: slugs
      input:
        spec: >-
          Add slugs.slugify(title): lower case, with each run of characters other than a-z and 0-9 as one hyphen,
          and none at either end. An empty result becomes 'untitled'. Make pages.Site.add(title) return the slug
          and store the page under it. A slug that is taken gets -2, then -3, and so on. Describe it in README.md.
      env: &env
        TEST_COMMAND: python3 -m unittest
      workspace:
        files:
          README.md: |
            # Library

            Run the tests with `python3 -m unittest`.
          pages.py: |
            class Site:
                def __init__(self):
                    self.pages = {}

                def add(self, title):
                    self.pages[title] = title
      expect:
        cmd: |
          python3 -B - <<'END'
          import pages, slugs
          assert (slugs.slugify(" Hello,  World! "), slugs.slugify("?")) == ("hello-world", "untitled")
          site = pages.Site()
          assert [site.add(each) for each in ("A b", "a-b", "A B")] == list(site.pages) == ["a-b", "a-b-2", "a-b-3"]
          assert "slugify" in open("README.md").read()
          END

    - name: coupons
      input:
        spec: >-
          Add coupons.discount(code, cents). TEN gives a tenth, rounded down, and FIVER gives 500 but never more
          than cents. Codes ignore case, and an unknown one is a ValueError. Give cart.total an optional argument
          code. The discount comes off the goods, and shipping is decided on what is left. Describe it in README.md.
      env: *env
      workspace:
        files:
          README.md: |
            # Library

            Run the tests with `python3 -m unittest`.
          cart.py: |
            def total(prices):
                goods = sum(prices)
                return goods + (0 if goods >= 5000 else 400)
      expect:
        cmd: |
          python3 -B - <<'END'
          from unittest import TestCase
          raises = TestCase().assertRaises
          import cart, coupons
          assert (coupons.discount("ten", 999), coupons.discount("FIVER", 300)) == (99, 300)
          raises(ValueError, coupons.discount, "FREE", 1)
          assert (cart.total([5000]), cart.total([5000], code="TEN")) == (5000, 4900)
          assert "FIVER" in open("README.md").read()
          END

    - name: sizes
      input:
        spec: >-
          Add sizes.parse(text), which reads a whole number with an optional unit Ki, Mi or Gi as bytes, and raises
          ValueError for anything else, a negative number included. Add sizes.show(count), which uses the largest
          of those units that divides the count exactly. It shows zero as '0'. Describe it in README.md.
      env: *env
      workspace:
        files:
          README.md: |
            # Library

            Run the tests with `python3 -m unittest`.
      expect:
        cmd: |
          python3 -B - <<'END'
          from unittest import TestCase
          raises = TestCase().assertRaises
          import sizes
          assert [sizes.parse(each) for each in ("7", "2Ki", "1Gi")] == [7, 2048, 2**30]
          assert [sizes.show(each) for each in (0, 1536, 2**20, 2**40)] == ["0", "1536", "1Mi", "1024Gi"]
          for text in ("", "-1", "1.5Ki", "1KB"):
              raises(ValueError, sizes.parse, text)
          assert "parse" in open("README.md").read()
          END

    - name: expiring-keys
      input:
        spec: >-
          Give store.Store.put an optional ttl in seconds. From exactly then on, get returns None for the key.
          A put without ttl removes an earlier expiry, and a ttl of 0 expires at once. Store takes an optional
          clock, a function that returns seconds, which is time.monotonic by default. Describe it in README.md.
      env: *env
      workspace:
        files:
          README.md: |
            # Library

            Run the tests with `python3 -m unittest`.
          store.py: |
            class Store:
                def __init__(self):
                    self.values = {}

                def put(self, key, value):
                    self.values[key] = value

                def get(self, key):
                    return self.values.get(key)
      expect:
        cmd: |
          python3 -B - <<'END'
          from store import Store
          now = 0
          store = Store(clock=lambda: now)
          store.put("a", 1, ttl=5), store.put("b", 2, ttl=5), store.put("b", 3), store.put("c", 4, ttl=0)
          assert [store.get(key) for key in "abc"] == [1, 3, None]
          now = 5
          assert [store.get(key) for key in "ab"] == [None, 3] and Store().get("a") is None
          assert "ttl" in open("README.md").read()
          END

    - name: redaction
      heldOut: true
      input:
        spec: >-
          Add redact.redacted(value), which returns a copy in which the value of each key named password or token,
          in any case, is '***'. It goes through maps and lists at any depth, and leaves its argument as it was.
          Make logs.line use it. Describe it in README.md.
      env: *env
      workspace:
        files:
          README.md: |
            # Library

            Run the tests with `python3 -m unittest`.
          logs.py: |
            import json

            def line(event):
                return json.dumps(event, sort_keys=True)
      expect:
        cmd: |
          python3 -B - <<'END'
          import logs, redact
          event = {"users": [{"Password": "x", "tokens": 2}], "token": {"a": 1}}
          assert redact.redacted(event) == {"users": [{"Password": "***", "tokens": 2}], "token": "***"}
          assert event["users"][0]["Password"] == "x" and '"x"' not in logs.line(event)
          assert "redacted" in open("README.md").read()
          END

    - name: working-days
      heldOut: true
      input:
        spec: >-
          Add workdays.add(day, count, holidays=()), which moves a date on by count days that are neither Saturdays,
          Sundays nor holidays. With 0 it returns the day itself, whatever that is, and a negative count goes
          back. Make tickets.due use working days, with an optional holidays argument. Describe it in README.md.
      env: *env
      workspace:
        files:
          README.md: |
            # Library

            Run the tests with `python3 -m unittest`.
          tickets.py: |
            from datetime import timedelta

            def due(opened):
                return opened + timedelta(days=3)
      expect:
        cmd: |
          python3 -B - <<'END'
          import tickets, workdays
          from datetime import date
          friday, saturday, monday = (date(2024, 5, day) for day in (3, 4, 6))
          assert [workdays.add(*each) for each in ((friday, 1), (monday, -1), (saturday, 0))] == [monday, friday, saturday]
          assert (tickets.due(friday).day, tickets.due(friday, holidays=[monday]).day) == (8, 9)
          assert "holidays" in open("README.md").read()
          END

    - name: reservations
      heldOut: true
      input:
        spec: >-
          Add stock.Stock.reserve(wanted), where wanted maps names to counts. It takes all of them or none. If
          any is short or unknown, it raises errors.OutOfStock, a new exception whose attribute names is the sorted
          list of all such names. A count below 1 is a ValueError. Describe it in README.md.
      env: *env
      workspace:
        files:
          README.md: |
            # Library

            Run the tests with `python3 -m unittest`.
          stock.py: |
            class Stock:
                def __init__(self, counts):
                    self.counts = dict(counts)
      expect:
        cmd: |
          python3 -B - <<'END'
          from unittest import TestCase
          raises = TestCase().assertRaises
          import errors, stock
          shelf = stock.Stock({"pen": 2, "ink": 1})
          with raises(errors.OutOfStock) as caught:
              shelf.reserve({"pen": 1, "nib": 1, "ink": 2})
          raises(ValueError, shelf.reserve, {"pen": 1, "ink": 0})
          shelf.reserve({"pen": 1})
          assert (caught.exception.names, shelf.counts) == (["ink", "nib"], {"pen": 1, "ink": 1})
          assert "OutOfStock" in open("README.md").read()
          END

    - name: cursor-pages
      heldOut: true
      input:
        spec: >-
          Add paging.page(ids, after=None, limit=2). Of the ids in ascending order, it returns a tuple: a list
          of the first limit that are greater than after, and the cursor for the next page. That cursor is the
          list's last id, or None if no id is left. after need not be among the ids, and may be 0. A limit outside
          1 to 100 is a ValueError. Describe it in README.md.
      env: *env
      workspace:
        files:
          README.md: |
            # Library

            Run the tests with `python3 -m unittest`.
      expect:
        cmd: |
          python3 -B - <<'END'
          from unittest import TestCase
          raises = TestCase().assertRaises
          from paging import page
          assert (page([3, 0, 1]), page([3, 0, 1], after=0), page([3, 1], after=2)) == (([0, 1], 1), ([1, 3], None), ([3], None))
          assert page([]) == ([], None)
          for limit in (0, 101):
              raises(ValueError, page, [1], limit=limit)
          assert "cursor" in open("README.md").read()
          END

    - name: renamed-setting
      heldOut: true
      input:
        spec: >-
          Rename the setting timeout to timeout_seconds in what config.load returns. The old name is still read,
          with a DeprecationWarning. Giving both is a ValueError. Everything that reads the setting must go on
          working. Describe it in README.md.
      env: *env
      workspace:
        files:
          README.md: |
            # Library

            Run the tests with `python3 -m unittest`.
          config.py: |
            def load(given):
                return {"timeout": 30} | given
          client.py: |
            import config

            def deadline(given, now):
                return now + config.load(given)["timeout"]
      expect:
        cmd: |
          python3 -B - <<'END'
          from unittest import TestCase
          raises = TestCase().assertRaises
          import client, config
          with TestCase().assertWarns(DeprecationWarning):
              assert config.load({"timeout": 5}) == {"timeout_seconds": 5}
          raises(ValueError, config.load, {"timeout": 1, "timeout_seconds": 1})
          assert (client.deadline({}, 1), client.deadline({"timeout_seconds": 2}, 1)) == (31, 3)
          assert "timeout_seconds" in open("README.md").read()
          END

    - name: job-order
      heldOut: true
      input:
        spec: >-
          Add jobs.order(needs), where needs maps each job to those that it needs. It returns a list of all jobs,
          each after those that it needs. Whenever several could come next, the alphabetically first does. A job
          that is only needed counts too. A cycle is a ValueError. Describe it in README.md.
      env: *env
      workspace:
        files:
          README.md: |
            # Library

            Run the tests with `python3 -m unittest`.
      expect:
        cmd: |
          python3 -B - <<'END'
          from unittest import TestCase
          raises = TestCase().assertRaises
          from jobs import order
          assert order({"z": [], "b": ["a"], "c": ["z", "b"]}) == ["a", "b", "z", "c"] and order({}) == []
          raises(ValueError, order, {"a": ["b"], "b": ["a"]})
          assert "order" in open("README.md").read()
          END

    - name: undo
      heldOut: true
      input:
        spec: >-
          Add undo() and redo() to editor.Editor. Each returns whether it has done anything. Writing after an
          undo drops what could be redone. Only the last three writes can be undone, and writing an empty text
          is no step. Describe it in README.md.
      env: *env
      workspace:
        files:
          README.md: |
            # Library

            Run the tests with `python3 -m unittest`.
          editor.py: |
            class Editor:
                def __init__(self):
                    self.text = ""

                def write(self, text):
                    self.text += text
      expect:
        cmd: |
          python3 -B - <<'END'
          from editor import Editor
          editor = Editor()
          for text in ("a", "b", "c", "d", ""):
              editor.write(text)
          assert ([editor.undo() for _ in range(4)], editor.text) == ([True, True, True, False], "a")
          assert (editor.redo(), editor.text) == (True, "ab")
          editor.write("x")
          assert (editor.redo(), editor.text) == (False, "abx")
          assert "redo" in open("README.md").read()
          END

    - name: roles
      heldOut: true
      input:
        spec: >-
          Add the role editor, which may do all that a viewer may, and write. An admin may do all that an editor
          may. An unknown role may do nothing, and raises no error. Make api.save raise PermissionError, before
          it changes anything, unless the role may write. Describe it in README.md.
      env: *env
      workspace:
        files:
          README.md: |
            # Library

            Run the tests with `python3 -m unittest`.
          roles.py: |
            RIGHTS = {"viewer": {"read"}, "admin": {"read", "delete"}}

            def may(role, action):
                return action in RIGHTS[role]
          api.py: |
            def save(role, pages, name, text):
                pages[name] = text
      expect:
        cmd: |
          python3 -B - <<'END'
          from unittest import TestCase
          raises = TestCase().assertRaises
          import api, roles
          assert [roles.may("editor", each) for each in ("read", "write", "delete")] == [True, True, False]
          pages = {}
          api.save("admin", pages, "a", "1")
          for role in ("viewer", "guest"):
              raises(PermissionError, api.save, role, pages, "a", "2")
          assert pages == {"a": "1"} and roles.may("admin", "delete")
          assert "editor" in open("README.md").read()
          END

    - name: page-ranges
      heldOut: true
      input:
        spec: >-
          Add ranges.expand(text), which turns '1-3, 7' into [1, 2, 3, 7], sorted and without repeats. A range
          that runs backwards is a ValueError. Add ranges.compact(numbers), which does the reverse for numbers
          in any order, but writes a range only for three or more in a row. An empty text and an empty list stand
          for each other. Describe it in README.md.
      env: *env
      workspace:
        files:
          README.md: |
            # Library

            Run the tests with `python3 -m unittest`.
      expect:
        cmd: |
          python3 -B - <<'END'
          from unittest import TestCase
          raises = TestCase().assertRaises
          from ranges import compact, expand
          assert (expand("7, 1-3,2"), expand("")) == ([1, 2, 3, 7], [])
          assert (compact([8, 1, 3, 2, 7, 2]), compact([])) == ("1-3, 7, 8", "")
          raises(ValueError, expand, "3-1")
          assert "compact" in open("README.md").read()
          END
