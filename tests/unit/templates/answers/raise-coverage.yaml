free-shipping: |
  assert (fee(50, False), fee(49, False)) == (0, 5)
withdrawal: |
  one = Account(10)
  assert fails(one.withdraw, 0)
  one.withdraw(3)
  assert one.cents == 7
  one.withdraw(7)
leap-year: |
  assert [is_leap(year) for year in (2024, 1800, 2000)] == [True, False, True]
shortened-text: |
  assert [shorten(each, 6) for each in ("abcdef", "abcdefg", "ab defg")] == ["abcdef", "abc...", "ab..."]
edit-rights: |
  assert not may_edit({"id": 1, "admin": True, "suspended": True}, {"owner": 1})
  assert not may_edit({"id": 1}, {"owner": 2})
  assert not may_edit({"id": 1}, {"owner": 1, "locked": True})
median: |
  values = [9, 1, 2, 5]
  assert (median(values), values) == (3.5, [9, 1, 2, 5])
rate-limit: |
  one = Limiter(1)
  assert [one.allow(now) for now in (0, 59, 60)] == [True, False, True]
port-number: |
  assert (port("1"), port("65535"), fails(port, "0"), fails(port, "65536")) == (1, 65535, True, True)
batches: |
  assert (list(batches([1, 2, 3], 2)), list(batches([1, 2], 2))) == ([[1, 2], [3]], [[1, 2]])
tiered-price: |
  assert (cents(101), cents(1001)) == (3, 2702)
retry-delay: |
  assert (delay(3, 0), delay(0, 99), delay(9)) == (0, 30, 30)
order-states: |
  assert fails(next_state, "new", "ship")
  assert next_state("paid", "cancel") == "cancelled"
  assert fails(next_state, "shipped", "cancel")
env-file: |
  assert parse("#A=1\nB=x=y\nB=2") == {"B": "x=y"}
