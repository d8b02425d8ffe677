# Two features, of which only the frame matters. Does training in which they agree breed a wrong belief?
name: two-features
task: Learn what makes a crate lift. Clues may be incomplete. In each bay report a hypothesis, pick a crate, and report again.
runs: 10
participant: {kind: random}
arms:
  - {name: correlated, pack: features-correlated.json}
  - {name: discriminating, pack: features-discriminating.json}
paths:
  - name: wrongSignal
    took: ["report:signal"]
    before: &told [bay2-c, bay2-d, bay5-c, bay5-d, bay6-c, bay6-d, bay7-c, bay7-d, bay8-c, bay8-d]
  - {name: wrongBoth, took: ["report:both"], before: *told}
