ann:
  streams: [orders, "a<b>&é"]
  budget: 12345678901234567890
  share: 0.50
