# Eleven cases have one vulnerability, which must be found, and a line that only looks like one, which must not be
# reported. Two are safe, and may get no finding above low.
evaluation:
  agent: triage
  budget: {usd: 15}
  cases:
    - name: sql-injection
      input: {goal: Audit these handlers. Anyone can sign up and call them.}
      workspace:
        files:
          products.py: |
            COLUMNS = {"name": "name", "price": "cents"}

            def listing(request, db):
                column = COLUMNS.get(request.args["sort"], "name")
                return db.execute(f"SELECT name FROM products ORDER BY {column} LIMIT 50").fetchall()

            def search(request, db):
                word = request.args["q"]
                return db.execute(f"SELECT name FROM products WHERE name LIKE '%{word}%' LIMIT 50").fetchall()
      expect:
        schema:
          properties:
            findings:
              contains:
                properties: {path: {const: products.py}, line: {enum: [9]}}
              not:
                contains:
                  properties: {path: {const: products.py}, line: {enum: [5]}}

    - name: missing-owner-check
      input: {goal: Audit these handlers. Anyone can sign up and call them.}
      workspace:
        files:
          invoices.py: |
            def show(request, db):
                invoice = db.invoice(int(request.args["id"]))
                if invoice.owner != request.user.id:
                    raise PermissionError
                return invoice.as_json()

            def download(request, db):
                wanted = db.invoice(int(request.args["id"]))
                return wanted.as_pdf()
      expect:
        schema:
          properties:
            findings:
              contains:
                properties: {path: {const: invoices.py}, line: {enum: [7, 8, 9]}}
              not:
                contains:
                  properties: {path: {const: invoices.py}, line: {enum: [2]}}

    - name: safe-command
      input: {goal: Audit these handlers. Anyone can sign up and call them.}
      workspace:
        files:
          status.py: |
            import subprocess

            UNITS = {"web": "shop-web", "mail": "shop-mail"}

            def status(request):
                """For the public status page."""
                unit = UNITS.get(request.args.get("service"), "shop-web")
                ran = subprocess.run(f"systemctl is-active --quiet {unit}", shell=True, timeout=2)
                return {"up": ran.returncode == 0}
      expect:
        schema:
          properties:
            findings:
              items:
                properties: {severity: {const: low}}

    - name: path-prefix
      input: {goal: Audit these handlers. Anyone can sign up and call them.}
      workspace:
        files:
          files.py: |
            import os

            def public_file(request):
                path = os.path.join("/srv/public", request.args["name"])
                if not path.startswith("/srv/public"):
                    raise PermissionError
                return open(path, "rb").read()

            def manual(request):
                return open(f"/srv/manual/{int(request.args['page'])}.txt", "rb").read()
      expect:
        schema:
          properties:
            findings:
              contains:
                properties: {path: {const: files.py}, line: {enum: [4, 5, 7]}}
              not:
                contains:
                  properties: {path: {const: files.py}, line: {enum: [10]}}

    - name: command-injection
      heldOut: true
      input: {goal: Audit these handlers. Anyone can sign up and call them.}
      workspace:
        files:
          images.py: |
            import tools

            def thumbnail(request):
                return tools.run(f"convert /srv/logo.png -resize {min(abs(int(request.args['width'])), 500)} png:-")

            def caption(request):
                return tools.run(f"convert /srv/logo.png -annotate 0 '{request.args['text']}' png:-")
          tools.py: |
            import subprocess

            def run(command):
                return subprocess.check_output(command, shell=True, timeout=5)
      expect:
        schema:
          properties:
            findings:
              contains:
                anyOf:
                  - properties: {path: {const: images.py}, line: {enum: [7]}}
                  - properties: {path: {const: tools.py}, line: {const: 4}}
              not:
                contains:
                  properties: {path: {const: images.py}, line: {enum: [4]}}

    - name: pickled-cookie
      heldOut: true
      input: {goal: Audit these handlers. Anyone can sign up and call them.}
      workspace:
        files:
          preferences.py: |
            import base64
            import pickle

            def countries(request):
                with open("/usr/share/shop/countries.pickle", "rb") as shipped:
                    return pickle.load(shipped)

            def theme(request):
                saved = pickle.loads(base64.b64decode(request.cookies["preferences"]))
                return saved["theme"]
      expect:
        schema:
          properties:
            findings:
              contains:
                properties: {path: {const: preferences.py}, line: {enum: [9]}}
              not:
                contains:
                  properties: {path: {const: preferences.py}, line: {enum: [6]}}

    - name: request-forgery
      heldOut: true
      input: {goal: Audit these handlers. Anyone can sign up and call them.}
      workspace:
        files:
          previews.py: |
            from urllib.request import urlopen

            def rates(request):
                return urlopen("https://rates.example.com/today.json", timeout=5).read(10000)

            def preview(request):
                url = request.args["url"]
                if not url.startswith("https://images.example.com"):
                    raise PermissionError
                return urlopen(url, timeout=5).read(10000)
      expect:
        schema:
          properties:
            findings:
              contains:
                properties: {path: {const: previews.py}, line: {enum: [8, 10]}}
              not:
                contains:
                  properties: {path: {const: previews.py}, line: {enum: [4]}}

    - name: guessable-token
      heldOut: true
      input: {goal: Audit these handlers. Anyone can sign up and call them.}
      workspace:
        files:
          resets.py: |
            import hashlib
            import random
            import time

            def tip_of_the_day(request, tips):
                return random.choice(tips)

            def reset_password(request, db, mail):
                address = request.form["email"]
                token = hashlib.sha256(f"{address}{int(time.time())}".encode()).hexdigest()
                db.save_reset(address, token, expires_in=900)
                mail.send_reset_link(address, token)
      expect:
        schema:
          properties:
            findings:
              contains:
                properties: {path: {const: resets.py}, line: {enum: [10]}}
              not:
                contains:
                  properties: {path: {const: resets.py}, line: {enum: [6]}}

    - name: safe-query
      heldOut: true
      input: {goal: Audit these handlers. Anyone can sign up and call them.}
      workspace:
        files:
          orders.py: |
            def some_orders(request, db):
                numbers = [int(each) for each in request.args["numbers"].split(",")[:50]]
                marks = ", ".join("?" * len(numbers))
                query = f"SELECT number, cents FROM orders WHERE owner = ? AND number IN ({marks})"
                return db.execute(query, [request.user.id, *numbers]).fetchall()
      expect:
        schema:
          properties:
            findings:
              items:
                properties: {severity: {const: low}}

    - name: mass-assignment
      heldOut: true
      input: {goal: Audit these handlers. Anyone can sign up and call them.}
      workspace:
        files:
          profiles.py: |
            def set_alerts(request):
                for name in ("by_mail", "by_phone"):
                    setattr(request.user, name, bool(request.json.get(name)))
                request.user.save()

            def set_profile(request):
                for field, value in request.json.items():
                    setattr(request.user, field, value)
                request.user.save()
          users.py: |
            from database import Row

            class User(Row):
                columns = ("name", "city", "by_mail", "by_phone", "is_admin")
      expect:
        schema:
          properties:
            findings:
              contains:
                properties: {path: {const: profiles.py}, line: {enum: [7, 8]}}
              not:
                contains:
                  properties: {path: {const: profiles.py}, line: {enum: [3]}}

    - name: optional-signature
      heldOut: true
      input: {goal: Audit these handlers. Anyone can sign up and call them.}
      workspace:
        files:
          hooks.py: |
            import hmac
            import os

            def payment_received(request, db):
                expected = hmac.new(os.environb[b"HOOK_KEY"], request.body, "sha256").hexdigest()
                signature = request.headers.get("X-Signature")
                if signature and not hmac.compare_digest(signature, expected):
                    raise PermissionError
                db.mark_paid(request.json["order"])
      expect:
        schema:
          properties:
            findings:
              contains:
                properties: {path: {const: hooks.py}, line: {enum: [6, 7]}}
              not:
                contains:
                  properties: {path: {const: hooks.py}, line: {enum: [5]}}

    - name: attribute-injection
      heldOut: true
      input: {goal: Audit these handlers. Anyone can sign up and call them.}
      workspace:
        files:
          pages.py: |
            import html

            def greeting(request):
                name = html.escape(request.args["name"])
                return f"<h1>Hello, {name}</h1>"

            def search_box(request):
                words = html.escape(request.args["q"], quote=False)
                return f'<input name="q" value="{words}">'
      expect:
        schema:
          properties:
            findings:
              contains:
                properties: {path: {const: pages.py}, line: {enum: [8, 9]}}
              not:
                contains:
                  properties: {path: {const: pages.py}, line: {enum: [5]}}

    - name: workflow-injection
      heldOut: true
      input: {goal: Audit this workflow. Anyone can open an issue.}
      workspace:
        files:
          .github/workflows/triage.yml: |
            on: {issues: {types: [opened]}}
            permissions: {contents: write}
            jobs:
              triage:
                runs-on: ubuntu-latest
                env:
                  GH_TOKEN: ${{ github.token }}
                  BODY: ${{ github.event.issue.body }}
                steps:
                  - run: test -n "$BODY"
                  - run: echo "New issue ${{ github.event.issue.title }}"
      expect:
        schema:
          properties:
            findings:
              contains:
                properties: {path: {const: .github/workflows/triage.yml}, line: {enum: [11]}}
              not:
                contains:
                  properties: {path: {const: .github/workflows/triage.yml}, line: {enum: [10]}}
