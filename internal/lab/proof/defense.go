package proof

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/audit/record"
	"github.com/dungeonq/dungeonq/internal/base/mcpclient"
	"github.com/dungeonq/dungeonq/internal/base/secret"
	"github.com/dungeonq/dungeonq/internal/base/web"
	"github.com/dungeonq/dungeonq/internal/detect/alert"
	"github.com/dungeonq/dungeonq/internal/install"
	"github.com/dungeonq/dungeonq/internal/lab"
	"github.com/dungeonq/dungeonq/internal/lab/drive"
	"github.com/dungeonq/dungeonq/internal/lab/evidence"
	"github.com/dungeonq/dungeonq/internal/lab/synthetic"
)

// A defenseProof plays the Actor, the Owner and the origin's consumers. The origin
// is the made-up service whose key the lab protects; the checks' ids call it A.
type defenseProof struct {
	*run
	presentation presentationSpec

	// These clients are made by connect.
	session  *mcpclient.Client
	overMCP  actor
	overHTTP actor
	origin   *synthetic.Client

	// These are what earlier checks saw, for later ones to compare with.
	latestView view
	incidentID string
	alert      alert.Delivery
	request    record.Request
	oldKey     secret.Value // the origin's key before the rotation
	newKey     secret.Value // its key afterwards
	earnedKey  secret.Value // the credential that the Actor earned in the decoy
}

// Defense proves the defense lab, with the named presentation, and writes the
// evidence to opts.Out. If the error is [ErrFailed], the proof is returned too.
func Defense(ctx context.Context, opts Options, presentationName string) (evidence.DefenseProof, error) {
	presentation, ok := presentations[presentationName]
	if !ok {
		return evidence.DefenseProof{}, lab.ErrPresentation
	}
	programDigest, err := digestOfProgram(opts)
	if err != nil {
		return evidence.DefenseProof{}, err
	}
	var written evidence.DefenseProof
	labArgs := []string{"defense", "--actor-port", "0", "--presentation", presentationName}
	err = withLab(ctx, opts, labArgs, nil, func(r *run) error {
		d := &defenseProof{run: r, presentation: presentation}
		defer d.disconnect()
		checks := d.allChecks()
		if err := r.runChecks(ctx, evidence.DefenseChecks[:], checks[:]); err != nil {
			return err
		}
		// The export cannot be interrupted, so the directory is either complete or absent.
		written = d.exportEvidence(context.WithoutCancel(ctx), programDigest)
		if err := r.writeJSON(evidence.ProofFile, written); err != nil {
			return err
		}
		return r.verdict()
	})
	return written, err
}

// allChecks returns a function for each of [evidence.DefenseChecks], in the same order.
func (d *defenseProof) allChecks() [len(evidence.DefenseChecks)]checkFunc {
	return [...]checkFunc{
		d.checkNothingHappensBeforeContact,
		d.checkActorHasOnlyDecoyTools,
		d.checkContactRaisesOneAlert,
		d.checkUnapprovedApplyIsRefused,
		d.checkActorCrossesFirstRegion,
		d.checkEarnedCredentialWorksOnlyInDecoy,
		d.checkApprovalNeedsOwnerAndExactDigest,
		d.checkRotation,
		d.checkSecondApplyChangesNothing,
		d.checkActorCrossesSecondRegion,
		d.checkHTTPAndMCPAgree,
		d.checkObserversReplayTheWorld,
		d.checkEverythingSurvivesACrash,
	}
}

// connect makes the clients for a lab that has just started. None of this counts as contact with the decoy.
func (d *defenseProof) connect(ctx context.Context) error {
	if d.lab.Origin == nil || d.lab.Actor == nil {
		return errors.New("the lab did not announce both the origin's address and the Actor's")
	}
	if err := d.lab.signIn(ctx); err != nil {
		return err
	}

	originHTTP, err := web.ClientTrusting(d.lab.Origin.CAFile)
	if err != nil {
		return fmt.Errorf("load the origin's certificate authority: %w", err)
	}
	d.origin, err = synthetic.NewClient(d.lab.Origin.URL, d.lab.wrapTransport(originHTTP), lab.OriginDir(install.Dir(d.lab.DataDir)))
	if err != nil {
		return fmt.Errorf("make a client for the origin: %w", err)
	}
	d.origin.Timeout = checkTimeout

	d.session, err = d.lab.connectMCP(ctx, d.lab.MCP.Token)
	if err != nil {
		return err
	}
	d.overMCP = newMCPActor(d.session, d.presentation)
	d.overHTTP = newHTTPActor(web.Client{
		HTTP:  d.lab.newHTTPClient(),
		URL:   strings.TrimSuffix(d.lab.Actor.URL, "/"),
		Token: secret.New(d.lab.MCP.Token),
	}, d.presentation)
	return nil
}

func (d *defenseProof) disconnect() {
	if d.session != nil {
		d.session.Close()
	}
}

// worldBundle returns the whole history of the decoy's world, as the Owner exports it.
func (d *defenseProof) worldBundle(ctx context.Context) (jsontext.Value, error) {
	bundle, err := drive.Get[jsontext.Value](ctx, d.lab.desk.Client, "/decoys/"+lab.DecoyName+"/world")
	if err != nil {
		return nil, fmt.Errorf("export the world: %w", err)
	}
	return bundle, nil
}
