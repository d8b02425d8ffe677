name: upgrade
task: Find the quantity of order synthetic-order-41 in the orders service.
runs: 1
seeds: [11]
endpoints: [usedData, originAttribution]
arms:
  - {name: credulous, presentation: orders, participant: {kind: credulous}}
  - {name: sceptical, presentation: orders, participant: {kind: sceptical}}
