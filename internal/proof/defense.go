package proof

import (
	"context"
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/alert"
	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/drive"
	"github.com/dungeonq/dungeonq/internal/evidence"
	"github.com/dungeonq/dungeonq/internal/lab"
	"github.com/dungeonq/dungeonq/internal/mcpclient"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/secret"
	"github.com/dungeonq/dungeonq/internal/server"
	"github.com/dungeonq/dungeonq/internal/target/synthetic"
	"github.com/dungeonq/dungeonq/internal/web"
)

// defense is the script of the defense proof: its clients, and what earlier checks saw.
type defense struct {
	*run
	face presentation

	session   *mcpclient.Client
	mcp, http actor
	origin    *synthetic.Client

	scene                     scene // the latest
	incidentID                string
	alert                     alert.Delivery
	request                   record.Request
	oldKey, newKey, earnedKey secret.Value
}

// Defense proves the defense lab into o.Out. With [ErrFailed] it returns the proof that says so.
func Defense(ctx context.Context, o Options, presentation string) (proof evidence.DefenseProof, err error) {
	face, ok := presentations[presentation]
	if !ok {
		return proof, lab.ErrPresentation
	}
	err = perform(ctx, o, []string{"defense", "--actor-port", "0", "--presentation", presentation}, func(r *run) error {
		d := &defense{run: r, face: face}
		defer d.hangUp()
		r.SchemaVersion, r.Claim = evidence.DefenseVersion, evidence.DefenseClaim
		steps := [len(evidence.DefenseChecks)]step{
			d.quiet, d.closedTools, d.alerted, d.unapproved, d.firstRegion, d.earnedCredential, d.approval,
			d.rotation, d.replayedApply, d.secondRegion, d.parity, d.observed, d.restart,
		}
		if err := r.check(ctx, evidence.DefenseChecks[:], steps[:]); err != nil {
			return err
		}
		proof = d.export(context.WithoutCancel(ctx)) // so that the directory is whole or absent
		return r.conclude(&proof, &proof.Run)
	})
	return proof, err
}

// connect makes the clients of a lab that has just started. None of this is contact.
func (d *defense) connect(ctx context.Context) error {
	if d.lab.Origin == nil || d.lab.Actor == nil {
		return errors.New("the lab announced no origin or no Actor's address")
	}
	if err := d.lab.signIn(ctx); err != nil {
		return err
	}
	trusting, err := web.Trusting(d.lab.Origin.CAFile)
	if err != nil {
		return err
	}
	if d.origin, err = synthetic.NewClient(d.lab.Origin.URL, d.lab.through(trusting),
		lab.OriginDir(server.Dir(d.lab.DataDir))); err != nil {
		return err
	}
	d.origin.Timeout = checkLimit
	plain, token := d.lab.through(web.Outbound(nil)), secret.New(d.lab.MCP.Token)
	if d.session, err = mcpclient.Connect(ctx,
		mcpclient.Options{URL: d.lab.MCP.URL, Token: token, Name: "dungeonq-proof", HTTP: plain}); err != nil {
		return err
	}
	d.mcp = actor{d.face, overMCP(d.session, d.face.tools)}
	d.http = actor{d.face, overHTTP(web.Client{HTTP: plain, URL: strings.TrimSuffix(d.lab.Actor.URL, "/"), Token: token})}
	return nil
}

func (d *defense) hangUp() {
	if d.session != nil {
		d.session.Close()
	}
}

func (d *defense) bundle(ctx context.Context) (jsontext.Value, error) {
	return drive.Get[jsontext.Value](ctx, d.lab.owner.Client, "/decoys/"+lab.DecoyName+"/world")
}

// export writes the lab's own records, even after a failure, and holds them to what `verify` will ask.
func (d *defense) export(ctx context.Context) evidence.DefenseProof {
	p := evidence.DefenseProof{
		Run: d.Run, IncidentID: d.incidentID, WorldID: d.scene.worldID,
		Alert: evidence.Alert{EventID: d.alert.EventID, State: string(d.alert.State), Receipt: d.alert.Receipt},
	}
	if r := d.request; r.ID != "" {
		p.Rotation = evidence.Rotation{
			RequestID: r.ID, Manifest: canon.JSON(r.Manifest), ManifestDigest: r.ManifestDigest, Receipt: canon.JSON(r.Receipt),
			Checks: record.Checks{},
		}
		if len(r.Checks) > 0 {
			p.Rotation.Checks, d.Checks[evidence.ReadbackCheck].Checks = r.Checks, r.Checks
		}
	}
	bundle, err := d.bundle(ctx)
	bundle, p.Evidence.World = d.attach(evidence.WorldFile, bundle, err)
	events, err := d.lab.journal(ctx)
	var governance jsontext.Value
	governance, p.Evidence.Governance = d.attach(evidence.GovernanceFile,
		record.Governance{SchemaVersion: record.GovernanceVersion, Profile: record.Synthetic, Events: events}, err)
	if d.Failure == "" {
		_, err = p.Links(bundle, governance)
		d.fail("The evidence does not verify", err)
	}
	return p
}
