package rotation

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/respond/target"
)

const (
	progressName    = "progress"
	progressVersion = 1
)

// The steps, as the journal names them. The last three are followed by the name of a consumer or a route.
const (
	stepOldSealed      = "OLD_SECRET_SEALED"
	stepOldFailed      = "STORED_SECRET_FAILED_BEFOREHAND"
	stepNewSealed      = "NEW_SECRET_SEALED"
	stepAttemptBegun   = "ATTEMPT_BEGUN"
	stepSetting        = "SETTING_SECRET"
	stepPublished      = "SECRET_PUBLISHED"
	stepEndingSessions = "ENDING_SESSIONS"
	stepProven         = "NEW_SECRET_PROVEN"
	stepNewRefused     = "NEW_SECRET_FOUND_REFUSED"
	stepReloaded       = "RELOADED "
	stepStandbyCleared = "STANDBY_CLEARED "
	stepProbeSession   = "OWN_SESSION_SETTLED "
)

// progress is everything that a claim keeps about its rotation. It is saved whole: before a step
// whose effect a crash could otherwise hide, and after a step that the readbacks rely on.
type progress struct {
	Version int        `json:"version"`
	Old     Credential `json:"old"`
	New     Credential `json:"new"` // zero until both are saved, and nothing is changed before then
	// OldFailure says why the stored secret did not sign in before the rotation, or is "" if it did.
	OldFailure string `json:"oldFailure"`
	// Copies names the other places in the store that held the old secret.
	Copies []string `json:"copies"`
	// MayBeSet is true from just before the new secret is first sent to the service.
	MayBeSet bool    `json:"mayBeSet"`
	Attempt  attempt `json:"attempt"`

	store target.Progress
}

// An attempt is one pass through the steps. What an earlier pass did proves nothing about a later
// one, because someone may have put the old secret back between them and signed in with it. So each
// pass starts with an empty attempt, and so does a readback that finds the new secret refused.
type attempt struct {
	ID string `json:"id"`
	// Swept lists the sessions that were open once the new secret was set, and so were ended.
	Swept []string `json:"swept"`
	// OldWasRefused means that the old secret was already refused when those sessions were
	// listed, so that no session which is missing from the list can have used it.
	OldWasRefused bool `json:"oldWasRefused"`
	// Proven means that the new secret still worked after those sessions had ended.
	Proven   bool                      `json:"proven"`
	Reloaded []string                  `json:"reloaded"` // the names of consumers
	Routes   map[string]*routeProgress `json:"routes"`
}

// routeProgress is what one attempt did at one route.
type routeProgress struct {
	StandbyCleared bool        `json:"standbyCleared"`
	Probe          probeResult `json:"probe"`
	// Late selects the sessions that began to sign in while this route's server still accepted the
	// old secret, and SignInMillis is how long such a sign-in can take. See [Target.SweepAgain].
	Late         SessionFilter `json:"late"`
	SignInMillis int64         `json:"signInMillis"`
}

// route returns the progress at the named route, which the caller may change.
func (a *attempt) route(name string) *routeProgress {
	if a.Routes == nil {
		a.Routes = map[string]*routeProgress{}
	}
	if a.Routes[name] == nil {
		a.Routes[name] = &routeProgress{}
	}
	return a.Routes[name]
}

// loadProgress returns what the claim last saved, which is empty for a new claim.
func (t *Target) loadProgress(store target.Progress) (*progress, error) {
	p := &progress{Version: progressVersion, store: store}
	saved, ok := store.Load(progressName)
	if !ok {
		t.loadSchemaOneSteps(p)
		return p, nil
	}
	// The decoder's error is left out, since it could quote a secret.
	if json.Unmarshal([]byte(saved.Reveal()), p) != nil || p.Version != progressVersion {
		return nil, fmt.Errorf("the rotation's progress is not in version %d of its format; run the release that saved it", progressVersion)
	}
	return p, nil
}

// revealSecrets is for this one record, which is encrypted before it is stored.
var revealSecrets = json.WithMarshalers(json.MarshalFunc(func(s secret.Value) ([]byte, error) { return json.Marshal(s.Reveal()) }))

// save makes the record durable, and journals the step.
func (p *progress) save(ctx context.Context, step string) error {
	text, err := json.Marshal(p, revealSecrets)
	if err != nil {
		return fmt.Errorf("encode the rotation's progress: %w", err)
	}
	if err := p.store.Save(ctx, step, progressName, secret.New(string(text))); err != nil {
		return fmt.Errorf("save the rotation's progress: %w", err)
	}
	return nil
}

// discardAttempt forgets what the last attempt did, because its secret is no longer set.
func (p *progress) discardAttempt(ctx context.Context) error {
	p.Attempt = attempt{}
	return p.save(ctx, stepNewRefused)
}
