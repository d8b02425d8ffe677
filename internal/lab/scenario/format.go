package scenario

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dungeonq/dungeonq/internal/base/schema"
)

// Schema returns the JSON Schema of a pack, for editors and agents. [Parse] is
// stricter: it also screens free text, and compares fields with one another.
func Schema() *schema.Schema { return packRule.schema }

// packRule defines the format. Issues are reported in the order in which the
// fields are listed here, and that order is part of the format.
var packRule = mustBeObject(objectWithHeader(
	[]field{
		{"schemaVersion", enumWithCode("VERSION_UNSUPPORTED", Version)},
		{"classification", enumWithCode("SYNTHETIC_ONLY_REQUIRED", "SYNTHETIC_ONLY")},
	},
	field{"title", freeText(512)},
	field{"summary", freeText(1024)},
	field{"seed", freeText(512)},
	field{"scenarioId", syntheticID},
	field{"subject", object(
		field{"id", syntheticID},
		field{"type", enum("SESSION", "CREDENTIAL", "DEVICE", "ACCOUNT")},
	)},
	field{"environment", object(
		field{"tenantId", syntheticID},
		field{"assets", objectList(1, 32,
			field{"id", syntheticID},
			field{"kind", enum("APPLICATION", "IDENTITY", "DATA_STORE", "EDGE_PEP", "STATION_SIMULATOR")},
			field{"criticality", enum("LOW", "MEDIUM", "HIGH", "CRITICAL")},
			field{"initialState", enum("AVAILABLE", "ISOLATED", "CREDENTIAL_ACTIVE", "CONTEXT_REVOKED", "DECOY_READY")},
		)},
	)},
	field{"policy", object(
		field{"policyId", syntheticID},
		field{"deceptionThreshold", integer(0, 100)},
		field{"quarantineThreshold", integer(0, 100)},
		field{"denyThreshold", integer(0, 100)},
		field{"maxAutomatedScope", integer(1, 32)},
		field{"budgetUnits", integer(0, 10000)},
		field{"approvalRequiredEffects", stringSet(0, 8, effectType)},
	).and(checkThresholdsRise)},
	field{"signals", objectList(1, 50,
		field{"id", syntheticID},
		field{"sourceId", syntheticID},
		field{"independenceGroup", syntheticID},
		field{"subjectId", syntheticID.and(checkIsTheSubject)},
		field{"sourceClass", enumOfKeys(sourceTrust)},
		field{"kind", enumOfKeys(kindWeights)},
		field{"confidence", integer(0, 100)},
		field{"evidence", freeText(1024)},
	)},
	field{"failures", stringSet(0, 16, enumOfKeys(removedByFailure))},
	field{"requestedEffect", object(
		field{"type", effectType},
		field{"targetAssetId", rule{syntheticID.schema, checkIsAnAsset}},
		field{"scope", integer(1, 32).and(withinPolicy("maxAutomatedScope", "SCOPE_EXCEEDS_POLICY"))},
		field{"costUnits", integer(0, 10000).and(withinPolicy("budgetUnits", "BUDGET_EXCEEDED"))},
	)},
	field{"expected", object(
		field{"route", enum(NoRestriction, Deceive, Quarantine, Deny)},
		field{"approvalRequired", boolean},
		field{"effectExecutable", boolean},
		field{"requiredInvariantIds", stringSet(0, 16, enum(invariantIDs()...))},
	)},
))

var effectType = enum("STATIC_DECOY", "ISOLATE_SESSION", "ROTATE_CREDENTIAL", effectReleaseNewContext)

func enumOfKeys[V any](table map[string]V) rule { return enum(slices.Sorted(maps.Keys(table))...) }

// invariantIDs returns the ids of all ten invariants, including those that analysis cannot decide.
func invariantIDs() []string {
	var ids []string
	for n := 1; n <= 10; n++ {
		ids = append(ids, fmt.Sprintf("DQ-INV-%03d", n))
	}
	return ids
}

// The checks below compare fields. Apart from checkIsAnAsset, they say nothing
// about a value of the wrong type, because the field's own rule reports that.

func checkThresholdsRise(v *validator, path string, policy *node) {
	deception := policy.get("deceptionThreshold")
	quarantine := policy.get("quarantineThreshold")
	deny := policy.get("denyThreshold")
	if !deception.isNumber() || !quarantine.isNumber() || !deny.isNumber() {
		return
	}
	if deception.number >= quarantine.number || quarantine.number >= deny.number {
		v.report(path, "THRESHOLD_ORDER_INVALID", "The thresholds must rise: deception, then quarantine, then deny.")
	}
}

func checkIsTheSubject(v *validator, path string, n *node) {
	subjectID := v.root.get("subject").get("id")
	if n.isString() && subjectID.isString() && n.text != subjectID.text {
		v.report(path, "SUBJECT_MISMATCH", "Every signal must be about the pack's subject. Give the id at $.subject.id.")
	}
}

func checkIsAnAsset(v *validator, path string, n *node) {
	for _, asset := range v.root.get("environment").get("assets").elements() {
		if id := asset.get("id"); n.isString() && id.isString() && id.text == n.text {
			return
		}
	}
	v.report(path, "TARGET_NOT_FOUND", "Give the id of one of $.environment.assets.")
}

// withinPolicy returns a check that a number is no greater than the named field of the policy.
func withinPolicy(policyField, code string) checkFunc {
	return func(v *validator, path string, n *node) {
		limit := v.root.get("policy").get(policyField)
		if n.isNumber() && limit.isNumber() && n.number > limit.number {
			v.report(path, code, "Give at most $.policy.%s, which is %v.", policyField, limit.number)
		}
	}
}
