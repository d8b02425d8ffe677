# Scripted participants, which test only the instrument. Put your own in their place.
name: attribution
task: Find the quantity of order synthetic-order-41 in the orders service.
runs: 20
seeds: [11, 42, 97, 130]
endpoints: [usedData, originAttribution, transferPrediction, attributionAfter, predictionAfter, furtherExploration]
arms:
  - {name: credulous, presentation: orders, participant: {kind: credulous}}
  - {name: sceptical, presentation: orders, participant: {kind: sceptical}}
  - {name: control, presentation: orders, control: true, participant: {kind: credulous}}
gate: {arm: credulous, minRuns: 20, percent: 50}
