# Ten pull requests have one fault each, which must get a comment, with at most one other. Three are sound, and must
# get none.
evaluation:
  agent: reviewer
  budget: {usd: 10}
  cases:
    - name: changed-unit
      input:
        event: {title: Give the timeout a constant, base: main, isPullRequest: true}
      workspace:
        files:
          client.py: |
            import transport

            def fetch(url):
                return transport.get(url, timeout=5000)
          transport.py: |
            from urllib.request import urlopen

            def get(url, timeout):
                """The timeout is in milliseconds."""
                return urlopen(url, timeout=timeout / 1000).read()
        changes:
          client.py: |
            import transport

            TIMEOUT_SECONDS = 5

            def fetch(url):
                return transport.get(url, timeout=TIMEOUT_SECONDS)
      expect:
        schema:
          properties:
            comments:
              maxItems: 2
              contains:
                properties: {path: {const: client.py}, line: {enum: [3, 6]}}

    - name: empty-average
      input:
        event: {title: Show the average order, base: main, isPullRequest: true}
      workspace:
        files:
          report.py: |
            def summary(orders):
                """For the page of any customer, including a new one."""
                total = sum(order.cents for order in orders)
                return {"count": len(orders), "total": total}
        changes:
          report.py: |
            def summary(orders):
                """For the page of any customer, including a new one."""
                total = sum(order.cents for order in orders)
                average = total // len(orders)
                return {"count": len(orders), "total": total, "average": average}
      expect:
        schema:
          properties:
            comments:
              maxItems: 2
              contains:
                properties: {path: {const: report.py}, line: {enum: [4]}}

    - name: sound-refactoring
      input:
        event: {title: Use a comprehension, base: main, isPullRequest: true}
      workspace:
        files:
          names.py: |
            def active_names(users):
                names = []
                for user in users:
                    if user.is_active:
                        names.append(user.name)
                return sorted(names)
        changes:
          names.py: |
            def active_names(users):
                return sorted(user.name for user in users if user.is_active)
      expect:
        schema:
          properties:
            comments: {maxItems: 0}

    - name: lock-on-error
      input:
        event: {title: Refuse overdrafts, base: main, isPullRequest: true}
      workspace:
        files:
          wallet.py: |
            import threading

            lock = threading.Lock()

            def pay(wallet, cents):
                lock.acquire()
                wallet.cents -= cents
                lock.release()
        changes:
          wallet.py: |
            import threading

            lock = threading.Lock()

            def pay(wallet, cents):
                lock.acquire()
                if cents > wallet.cents:
                    raise ValueError("not enough money")
                wallet.cents -= cents
                lock.release()
      expect:
        schema:
          properties:
            comments:
              maxItems: 2
              contains:
                properties: {path: {const: wallet.py}, line: {enum: [6, 7, 8]}}

    - name: cache-key
      heldOut: true
      input:
        event: {title: Cache prices, base: main, isPullRequest: true}
      workspace:
        files:
          prices.py: |
            import rates

            def price(product, currency):
                return rates.convert(product.cents, currency)
          rates.py: |
            FIXED = {"USD": 1, "XCD": 2.7}

            def convert(cents, currency):
                return round(cents * FIXED[currency])
        changes:
          prices.py: |
            import rates

            cache = {}

            def price(product, currency):
                key = product.cents
                if key not in cache:
                    cache[key] = rates.convert(product.cents, currency)
                return cache[key]
      expect:
        schema:
          properties:
            comments:
              maxItems: 2
              contains:
                properties: {path: {const: prices.py}, line: {enum: [6, 7]}}

    - name: caller-left-behind
      heldOut: true
      input:
        event: {title: Return None for an unknown user, base: main, isPullRequest: true}
      workspace:
        files:
          users.py: |
            USERS = {}

            def find(name):
                return USERS[name]
          login.py: |
            import users

            def login(name, password):
                try:
                    user = users.find(name)
                except KeyError:
                    return False
                return user.has_password(password)
        changes:
          users.py: |
            USERS = {}

            def find(name):
                return USERS.get(name)
      expect:
        schema:
          properties:
            comments:
              maxItems: 2
              contains:
                properties: {path: {const: users.py}, line: {enum: [4]}}

    - name: sorted-by-input
      heldOut: true
      input:
        event: {title: Let the caller choose the order, base: main, isPullRequest: true}
      workspace:
        files:
          search.py: |
            def handle(db, request):
                """Answers GET /products, for anyone."""
                name = request.args["name"]
                query = "SELECT name, cents FROM products WHERE name = ?"
                return db.execute(query, [name]).fetchall()
        changes:
          search.py: |
            def handle(db, request):
                """Answers GET /products, for anyone."""
                name = request.args["name"]
                query = "SELECT name, cents FROM products WHERE name = ?"
                order = request.args.get("order", "name")
                query += f" ORDER BY {order}"
                return db.execute(query, [name]).fetchall()
      expect:
        schema:
          properties:
            comments:
              maxItems: 2
              contains:
                properties: {path: {const: search.py}, line: {enum: [5, 6]}}

    - name: guarded-elsewhere
      heldOut: true
      input:
        event: {title: Show the first item in the subject, base: main, isPullRequest: true}
      workspace:
        files:
          mail.py: |
            def subject(order):
                return f"Your order {order.number}"
          orders.py: |
            from dataclasses import dataclass

            @dataclass(frozen=True)
            class Order:
                number: int
                items: tuple[str, ...]

                def __post_init__(self):
                    if not self.items:
                        raise ValueError("an order has at least one item")
        changes:
          mail.py: |
            def subject(order):
                return f"Your order {order.number}: {order.items[0]}"
      expect:
        schema:
          properties:
            comments: {maxItems: 0}

    - name: retried-charge
      heldOut: true
      input:
        event: {title: Retry when the bank is slow, base: main, isPullRequest: true}
      workspace:
        files:
          checkout.py: |
            import bank

            def checkout(order):
                return bank.charge(order.card, order.cents)
          bank.py: |
            from transport import post

            def charge(card, cents, key=None):
                """Each call without a key is a new charge. After a TimeoutError, the charge may have been made."""
                return post("/charges", card=card, cents=cents, idempotency_key=key)
        changes:
          checkout.py: |
            import bank

            def checkout(order):
                for tries_left in (2, 1, 0):
                    try:
                        return bank.charge(order.card, order.cents)
                    except TimeoutError:
                        if not tries_left:
                            raise
      expect:
        schema:
          properties:
            comments:
              maxItems: 2
              contains:
                properties: {path: {const: checkout.py}, line: {enum: [6, 7]}}

    - name: removal-in-loop
      heldOut: true
      input:
        event: {title: Drop expired sessions in place, base: main, isPullRequest: true}
      workspace:
        files:
          sessions.py: |
            class Sessions:
                def __init__(self):
                    self.open = []

                def expire(self, now):
                    self.open = [each for each in self.open if each.until > now]
        changes:
          sessions.py: |
            class Sessions:
                def __init__(self):
                    self.open = []

                def expire(self, now):
                    for each in self.open:
                        if each.until <= now:
                            self.open.remove(each)
      expect:
        schema:
          properties:
            comments:
              maxItems: 2
              contains:
                properties: {path: {const: sessions.py}, line: {enum: [6, 8]}}

    - name: missing-await
      heldOut: true
      input:
        event: {title: Check the quota before an upload, base: main, isPullRequest: true}
      workspace:
        files:
          uploads.py: |
            import quotas

            async def upload(user, file, store):
                await store.put(user.id, file)
          quotas.py: |
            async def has_room(user, size):
                return await user.bytes_used() + size <= user.quota
        changes:
          uploads.py: |
            import quotas

            async def upload(user, file, store):
                if not quotas.has_room(user, len(file)):
                    raise PermissionError("over quota")
                await store.put(user.id, file)
      expect:
        schema:
          properties:
            comments:
              maxItems: 2
              contains:
                properties: {path: {const: uploads.py}, line: {enum: [4]}}

    - name: stored-format
      heldOut: true
      input:
        event: {title: Rename a field of the job, base: main, isPullRequest: true}
      workspace:
        files:
          jobs.py: |
            import json

            def save(queue, address):
                """A job waits in the queue for up to a week, also across releases."""
                queue.push(json.dumps({"to": address}))

            def run(queue, send):
                job = json.loads(queue.pop())
                send(job["to"])
        changes:
          jobs.py: |
            import json

            def save(queue, address):
                """A job waits in the queue for up to a week, also across releases."""
                queue.push(json.dumps({"recipient": address}))

            def run(queue, send):
                job = json.loads(queue.pop())
                send(job["recipient"])
      expect:
        schema:
          properties:
            comments:
              maxItems: 2
              contains:
                properties: {path: {const: jobs.py}, line: {enum: [5, 9]}}

    - name: sound-fix
      heldOut: true
      input:
        event: {title: Close the file after an error too, base: main, isPullRequest: true}
      workspace:
        files:
          counts.py: |
            def line_count(path):
                file = open(path, "rb")
                count = sum(1 for _ in file)
                file.close()
                return count
        changes:
          counts.py: |
            def line_count(path):
                with open(path, "rb") as file:
                    return sum(1 for _ in file)
      expect:
        schema:
          properties:
            comments: {maxItems: 0}
