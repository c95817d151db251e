name: chapter
budget: {usd: 1}
agents:
  - id: writer
    prompt: Write this chapter of the book, in 400 words at most.
    outputs: [chapter.md]
  - id: critic
    deps: [writer]
