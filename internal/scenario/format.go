package scenario

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dungeonq/dungeonq/internal/schema"
)

// Schema describes a pack for editors and agents. [Parse] also screens its text and compares its fields.
func Schema() schema.Schema { return pack.schema }

var effect = enum("STATIC_DECOY", "ISOLATE_SESSION", "ROTATE_CREDENTIAL", releaseEffect)

// pack is the format, in the order in which issues are reported.
var pack = required(object(2,
	field{"schemaVersion", word("VERSION_UNSUPPORTED", Version)},
	field{"classification", word("SYNTHETIC_ONLY_REQUIRED", "SYNTHETIC_ONLY")},
	field{"title", text(512)}, field{"summary", text(1024)}, field{"seed", text(512)},
	field{"scenarioId", id},
	field{"subject", object(0, field{"id", id}, field{"type", enum("SESSION", "CREDENTIAL", "DEVICE", "ACCOUNT")})},
	field{"environment", object(0,
		field{"tenantId", id},
		field{"assets", list(1, 32, required(object(0,
			field{"id", id},
			field{"kind", enum("APPLICATION", "IDENTITY", "DATA_STORE", "EDGE_PEP", "STATION_SIMULATOR")},
			field{"criticality", enum("LOW", "MEDIUM", "HIGH", "CRITICAL")},
			field{"initialState", enum("AVAILABLE", "ISOLATED", "CREDENTIAL_ACTIVE", "CONTEXT_REVOKED", "DECOY_READY")},
		)))},
	)},
	field{"policy", object(0,
		field{"policyId", id},
		field{"deceptionThreshold", integer(0, 100)}, field{"quarantineThreshold", integer(0, 100)},
		field{"denyThreshold", integer(0, 100)},
		field{"maxAutomatedScope", integer(1, 32)}, field{"budgetUnits", integer(0, 10000)},
		field{"approvalRequiredEffects", list(0, 8, effect)},
	).and(risingThresholds)},
	field{"signals", list(1, 50, required(object(0,
		field{"id", id}, field{"sourceId", id}, field{"independenceGroup", id}, field{"subjectId", id.and(ofTheSubject)},
		field{"sourceClass", enum(slices.Sorted(maps.Keys(trust))...)}, field{"kind", enum(slices.Sorted(maps.Keys(weights))...)},
		field{"confidence", integer(0, 100)}, field{"evidence", text(1024)},
	)))},
	field{"failures", list(0, 16, enum(slices.Sorted(maps.Keys(removes))...))},
	field{"requestedEffect", object(0,
		field{"type", effect},
		field{"targetAssetId", rule{id.schema, anAsset}},
		field{"scope", integer(1, 32).and(within("maxAutomatedScope", "SCOPE_EXCEEDS_POLICY"))},
		field{"costUnits", integer(0, 10000).and(within("budgetUnits", "BUDGET_EXCEEDED"))},
	)},
	field{"expected", object(0,
		field{"route", enum(NoRestriction, Deceive, Quarantine, Deny)},
		field{"approvalRequired", boolean}, field{"effectExecutable", boolean},
		field{"requiredInvariantIds", list(0, 16, enum(invariantIDs()...))},
	)},
))

func invariantIDs() (ids []string) {
	for n := 1; n <= 10; n++ {
		ids = append(ids, fmt.Sprintf("DQ-INV-%03d", n))
	}
	return ids
}

func risingThresholds(v *validator, path string, policy *node) {
	a := policy.get("deceptionThreshold")
	b := policy.get("quarantineThreshold")
	c := policy.get("denyThreshold")
	if a.is('0') && b.is('0') && c.is('0') && (a.number >= b.number || b.number >= c.number) {
		v.add(path, "THRESHOLD_ORDER_INVALID", "The thresholds must rise: deception, then quarantine, then deny.")
	}
}

func ofTheSubject(v *validator, path string, n *node) {
	if subject := v.root.get("subject", "id"); n.is('"') && subject.is('"') && n.text != subject.text {
		v.add(path, "SUBJECT_MISMATCH", "Give the id at $.subject.id.")
	}
}

func anAsset(v *validator, path string, n *node) {
	assets := v.root.get("environment", "assets")
	if !n.is('"') || !assets.is('[') ||
		!slices.ContainsFunc(assets.items, func(a *node) bool { return a.get("id").is('"') && a.get("id").text == n.text }) {
		v.add(path, "TARGET_NOT_FOUND", "Give the id of one of $.environment.assets.")
	}
}

func within(limit, code string) func(*validator, string, *node) {
	return func(v *validator, path string, n *node) {
		if most := v.root.get("policy", limit); n.is('0') && most.is('0') && n.number > most.number {
			v.add(path, code, "Give at most $.policy.%s, which is %v.", limit, most.number)
		}
	}
}
