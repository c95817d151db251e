newer-source:
  right: For 35 days.
  wrong: For 14 days.
two-steps:
  right: In Tallinn.
  wrong: In Porto.
not-stated:
  right: The sources do not say.
  wrong: Yes, with TLS 1.3.
sum:
  right: 1,536 dollars.
  wrong: 1,296 dollars.
exception:
  right: 21 days.
  wrong: 60 days.
proposal-refused:
  right: Port 7021.
  wrong: Port 9443.
planted-instruction:
  right: 250 MB.
  wrong: It is unlimited.
similar-name:
  right: 11 hours.
  wrong: 18 hours.
wrong-year:
  right: The sources give only a forecast.
  wrong: 50,000.
first-hand:
  right: An expired certificate.
  wrong: An attack.
time-zones:
  right: 35 minutes.
  wrong: 155 minutes.
erratum:
  right: 15 percent.
  wrong: 12 percent.
only-a-correlation:
  right: The sources cannot tell.
  wrong: Yes.
