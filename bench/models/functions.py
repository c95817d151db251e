"""Fifty small Python functions to write, each with a solution and some calls. A model wrote them, for this project.

The verifier tries only the first call. The answer is right if all calls give what the solution gives.
"""

from typing import NamedTuple


class Task(NamedTuple):
    signature: str
    returns: str
    solution: str
    """An expression."""
    calls: str
    """The arguments of each, with semicolons between them."""

    @property
    def name(self):
        return self.signature.partition("(")[0]

    @property
    def checks(self):
        """Pairs of a call and its value."""
        parameters = self.signature.removeprefix(self.name)[1:-1]
        calls = [each.strip() for each in self.calls.split(";")]
        return [(f"{self.name}({each})", eval(f"(lambda {parameters}: {self.solution})({each})")) for each in calls]


TASKS = [
    Task("second_last(items)", "the item before the last", "items[-2]", "[1, 2, 3, 4]; 'ab'; [5, 9, 7]"),
    Task("count_digits(text)", "how many digits the text has", "sum(map(str.isdigit, text))", "'a1b22'; ''; '007'"),
    Task("is_palindrome(text)", "whether it reads the same backwards", "text == text[::-1]", "'level'; 'ab'; ''"),
    Task("clamp(x, low, high)", "x, limited to that range", "max(low, min(x, high))", "9, 1, 5; 0, 1, 5; 3, 1, 5"),
    Task("spread(numbers)", "the largest minus the smallest", "max(numbers) - min(numbers)", "[3, 9, 4]; [2]; [-1, 1]"),
    Task(
        "initials(name)",
        "the first letter of each word, joined",
        "''.join(word[0] for word in name.split())",
        "'New York City'; 'Oslo'; 'San Jose'",
    ),
    Task("evens(numbers)", "a list of the even ones", "[n for n in numbers if n % 2 == 0]", "[1, 2, 4]; []; [0, -3]"),
    Task("sum_squares(numbers)", "the sum of their squares", "sum(n * n for n in numbers)", "[1, 2, 3]; []; [-4]"),
    Task("word_count(text)", "the number of words", "len(text.split())", "'a big cat'; ''; 'a  b'"),
    Task("longest_word(text)", "its longest word", "max(text.split(), key=len)", "'a large cat'; 'zoo is'; 'to aaa'"),
    Task(
        "reverse_words(text)",
        "the text with its words in reverse order",
        "' '.join(text.split()[::-1])",
        "'one two three'; 'hi'; 'ab cd'",
    ),
    Task("digit_sum(n)", "the sum of its digits", "sum(map(int, str(n)))", "472; 0; 1001"),
    Task("to_fahrenheit(celsius)", "the temperature in Fahrenheit", "celsius * 9 / 5 + 32", "100; 0; -40"),
    Task(
        "is_leap(year)",
        "whether it is a leap year",
        "year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)",
        "2024; 1900; 2000; 2023",
    ),
    Task("flatten(lists)", "one list of all their items", "sum(lists, [])", "[[1, 2], [3]]; []; [[], [7], [7]]"),
    Task("invert(mapping)", "a dict from its values to its keys", "{v: k for k, v in mapping.items()}", "{1: 2}; {}"),
    Task(
        "unique(items)",
        "a list without repeats, in the same order",
        "list(dict.fromkeys(items))",
        "[3, 1, 3, 2]; []; [9, 9, 4]",
    ),
    Task("extension(path)", "the part after the last dot", "path.rpartition('.')[2]", "'a.txt'; 'b.tar.gz'; 'x.c'"),
    Task("domain(email)", "the part after the @", "email.partition('@')[2]", "'ops@example.org'; 'a@b'"),
    Task("port(address)", "the port of host:port, as an int", "int(address.rpartition(':')[2])", "'db:5432'; 'a:80'"),
    Task("to_minutes(seconds)", "the number of whole minutes", "seconds // 60", "150; 59; 3600"),
    Task("average(numbers)", "their mean, or 0 for none", "sum(numbers) / max(len(numbers), 1)", "[1, 2]; []; [4]"),
    Task("count_upper(text)", "how many capital letters it has", "sum(map(str.isupper, text))", "'AbC'; ''; 'a1 B'"),
    Task("is_sorted(items)", "whether they are in rising order", "items == sorted(items)", "[1, 2, 5]; [2, 1]; []"),
    Task("rotate(items)", "the list with its first item moved to the end", "items[1:] + items[:1]", "[1, 2, 3]; [8]"),
    Task("dot(a, b)", "the dot product of two lists", "sum(x * y for x, y in zip(a, b))", "[1, 2], [3, 4]; [5], [0]"),
    Task("sign(x)", "-1, 0 or 1, by its sign", "(x > 0) - (x < 0)", "-7; 0; 3"),
    Task("triangle(n)", "the sum of the numbers from 1 to n", "n * (n + 1) // 2", "4; 1; 100"),
    Task(
        "slug(title)",
        "it in lower case, with hyphens for spaces",
        "title.lower().replace(' ', '-')",
        "'Hello Big World'; 'A'; 'x Y'",
    ),
    Task("are_anagrams(a, b)", "whether they are anagrams", "sorted(a) == sorted(b)", "'tea', 'eat'; 'aab', 'abb'"),
    Task("common(a, b)", "a sorted list of the items in both", "sorted({*a} & {*b})", "[3, 1, 2], [2, 3]; [1], [5]"),
    Task("second_largest(numbers)", "the second largest number", "sorted(numbers)[-2]", "[4, 9, 7, 1]; [1, 2]"),
    Task(
        "chunks(items, n)",
        "a list of its slices of length n",
        "[items[i : i + n] for i in range(0, len(items), n)]",
        "[1, 2, 3, 4], 2; [1, 2, 3], 2; [], 3",
    ),
    Task("to_binary(n)", "its binary digits as a string, with no prefix", "f'{n:b}'", "5; 0; 8"),
    Task(
        "remove_vowels(text)",
        "the text without a, e, i, o and u",
        "''.join(c for c in text if c not in 'aeiou')",
        "'backup'; ''; 'queue'",
    ),
    Task("index_of_max(numbers)", "the index of the largest", "numbers.index(max(numbers))", "[4, 9, 7]; [5]; [1, 2]"),
    Task("is_prime(n)", "whether it is prime", "n > 1 and all(n % d for d in range(2, n))", "7; 1; 9; 2"),
    Task("divisors(n)", "a list of all its divisors", "[d for d in range(1, n + 1) if n % d == 0]", "6; 1; 7"),
    Task("most_common(items)", "the item that occurs most often", "max(items, key=items.count)", "[1, 2, 2, 3]; [5]"),
    Task("has_duplicates(items)", "whether any item repeats", "len({*items}) < len(items)", "[1, 2, 1]; [1, 2]; []"),
    Task(
        "differences(numbers)",
        "a list of each number minus the one before it",
        "[b - a for a, b in zip(numbers, numbers[1:])]",
        "[1, 4, 9]; [5]; [3, 1]",
    ),
    Task(
        "running_total(numbers)",
        "a list of the sums so far",
        "[sum(numbers[: i + 1]) for i in range(len(numbers))]",
        "[1, 2, 3]; []; [5, -5]",
    ),
    Task(
        "transpose(rows)", "its columns, as a list of lists", "[*map(list, zip(*rows))]", "[[1, 2], [3, 4]]; [[1, 2]]"
    ),
    Task(
        "mask(secret)",
        "it with all but the last 2 characters replaced by *",
        "'*' * (len(secret) - 2) + secret[-2:]",
        "'abcdef'; 'xyz'; '12'",
    ),
    Task(
        "parse_version(text)",
        "a tuple of the ints between its dots",
        "tuple(map(int, text.split('.')))",
        "'1.2.3'; '10.0'",
    ),
    Task("percent(part, whole)", "part as a percentage of whole", "100 * part / whole", "1, 4; 0, 5; 3, 2"),
    Task(
        "every_other(items)", "every second item, starting with the first", "items[::2]", "[1, 2, 3, 4, 5]; []; [7, 8]"
    ),
    Task(
        "hamming(a, b)",
        "at how many positions two strings differ",
        "sum(x != y for x, y in zip(a, b))",
        "'cat', 'cut'; 'ab', 'ab'; 'ab', 'ba'",
    ),
    Task(
        "top_key(scores)",
        "the dict's key with the largest value",
        "max(scores, key=scores.get)",
        "{1: 5, 2: 3}; {7: 0}",
    ),
    Task(
        "line_lengths(text)",
        "a list of the lengths of its lines",
        "[*map(len, text.splitlines())]",
        r"'ab\ncde'; 'x'; 'a b\n\nc'",
    ),
]
