package auth

import (
	stdjson "encoding/json" // the WebAuthn types are written for it
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-webauthn/webauthn/webauthn"

	"github.com/dungeonq/dungeonq/internal/carryover"
	"github.com/dungeonq/dungeonq/internal/store"
)

// A storedMember is a member who has joined, with everything that lets them in.
type storedMember struct {
	id, name              string
	role                  Role
	password, passwordTag string
	totp                  string // sealed
	totpStep              int64
	passkeys              map[string]string // sealed, by credential id
}

// readStoredMembers returns the members by id.
func readStoredMembers(r store.Reader) (map[string]storedMember, error) {
	members := map[string]storedMember{}
	err := store.Each(r, func(m *storedMember) []any {
		return []any{&m.id, &m.name, &m.role, &m.password, &m.passwordTag, &m.totp, &m.totpStep}
	}, func(m storedMember) error {
		m.passkeys = map[string]string{}
		members[m.id] = m
		return nil
	}, `SELECT id, name, role, password, password_tag, totp, totp_step FROM member WHERE password <> ''`)
	if err != nil {
		return nil, fmt.Errorf("read the members: %w", err)
	}
	type passkey struct{ member, id, sealed string }
	err = store.Each(r, func(k *passkey) []any { return []any{&k.member, &k.id, &k.sealed} }, func(k passkey) error {
		if m, ok := members[k.member]; ok {
			m.passkeys[k.id] = k.sealed
		}
		return nil
	}, `SELECT member, id, sealed FROM passkey`)
	if err != nil {
		return nil, fmt.Errorf("read the passkeys: %w", err)
	}
	return members, nil
}

// CarryOver applies to a restored database the later changes to members that the
// judge accepts. It follows [Restored], and always leaves an Owner. If the
// replaced database's members cannot be read, it says so and changes nothing.
func (p *People) CarryOver(tx *store.Tx, judge *carryover.Judge, replaced store.Reader) error {
	later, err := readStoredMembers(replaced)
	if err != nil {
		return err
	}
	restored, err := readStoredMembers(tx)
	if err != nil {
		return err
	}
	c := carrier{people: p, tx: tx, judge: judge}

	// Removals come first, since a name can be given again. The last Owner's waits until any successor is in place.
	var waiting []storedMember
	for _, m := range byName(restored) {
		if _, stays := later[m.id]; stays {
			continue
		}
		if c.isLastOwner(m) {
			waiting = append(waiting, m)
		} else {
			c.remove(m)
		}
	}
	for _, m := range byName(later) {
		if _, known := restored[m.id]; !known {
			if joined, ok := c.join(m); ok {
				restored[m.id] = joined
			}
		}
		if was, ok := restored[m.id]; ok && m.role == Owner {
			c.changeRole(was, m.role)
		}
	}
	for _, m := range waiting {
		c.remove(m)
	}
	for _, m := range byName(later) {
		was, ok := restored[m.id]
		if !ok {
			continue
		}
		if m.role != Owner {
			c.changeRole(was, m.role)
		}
		// A recovery replaces the password as it removes the factors. The old password must never be left without them.
		removalObstacle := ""
		if !c.changePassword(was, m) {
			removalObstacle = "it would leave only the backup's password"
		}
		c.changeAuthenticator(was, m, removalObstacle)
		c.changePasskeys(was, m, removalObstacle)
	}
	// Someone who both joined and left after this backup is in neither database, but may be in another backup.
	for _, name := range judge.Subjects("MEMBER_REMOVED") {
		if !c.isTaken(name) {
			judge.Accept(tx, carryover.Candidate{Subject: name, Same: true, Kinds: []string{"MEMBER_REMOVED"}})
		}
	}
	return nil
}

func byName(members map[string]storedMember) []storedMember {
	return slices.SortedFunc(maps.Values(members), func(a, b storedMember) int { return strings.Compare(a.name, b.name) })
}

// A carrier applies one restore's changes. In its methods, was is the member in the backup, and now in the replaced database.
type carrier struct {
	people *People
	tx     *store.Tx
	judge  *carryover.Judge
}

const lastOwnerObstacle = "it would leave no Owner"

func (c carrier) accept(candidate carryover.Candidate) bool {
	_, accepted := c.judge.Accept(c.tx, candidate)
	return accepted
}

func (c carrier) isLastOwner(m storedMember) bool { return m.role == Owner && owners(c.tx) == 1 }

func (c carrier) isTaken(name string) bool {
	taken, err := store.Value[bool](c.tx, `SELECT count(*) > 0 FROM member WHERE name = $1`, name)
	c.tx.Fail(err)
	return taken
}

func roleIs(role Role) func(*carryover.Event) bool {
	return func(e *carryover.Event) bool {
		var details change
		return json.Unmarshal(e.Details, &details) == nil && details.Role == role && rights[role] != nil
	}
}

func (c carrier) remove(was storedMember) {
	candidate := carryover.Candidate{
		Subject: was.name, Description: fmt.Sprintf("member %s was removed", was.name),
		Kinds: []string{"MEMBER_REMOVED"}, UndoneBy: []string{"MEMBER_JOINED"},
	}
	if c.isLastOwner(was) {
		candidate.Obstacle = lastOwnerObstacle
	}
	if c.accept(candidate) {
		forget(c.tx, Member{ID: was.id})
		c.tx.Swap(`DELETE FROM member WHERE id = $1`, was.id)
	}
}

// join adds a member with their password and the role that they joined in. A later role and their factors are judged separately.
func (c carrier) join(now storedMember) (joined storedMember, ok bool) {
	var details change
	candidate := carryover.Candidate{
		Subject: now.name, Description: fmt.Sprintf("member %s joined, and is an %s, with the password found there", now.name, now.role),
		Kinds: []string{"MEMBER_JOINED", "MEMBER_REMOVED"}, GivesAccess: true,
		Agrees: func(e *carryover.Event) bool {
			return e.Kind == "MEMBER_JOINED" && json.Unmarshal(e.Details, &details) == nil
		},
	}
	if c.isTaken(now.name) {
		candidate.Obstacle = "a member in the backup has that name"
	}
	// The backup has no row to compare with, so a factor that was deleted from this one shows only in the journal.
	lostApp := now.totp == "" && c.judge.Latest(now.name, "MEMBER_JOINED", "TOTP_ENROLLED", "ACCOUNT_RECOVERED") == "TOTP_ENROLLED"
	lostPasskeys := len(now.passkeys) == 0 &&
		c.judge.Latest(now.name, "MEMBER_JOINED", "PASSKEY_ENROLLED", "PASSKEYS_REMOVED", "ACCOUNT_RECOVERED") == "PASSKEY_ENROLLED"
	if lostApp || lostPasskeys {
		candidate.Obstacle = "a second factor that the journal records is missing from the account, so it may have been tampered with"
	}
	if !c.accept(candidate) {
		return storedMember{}, false
	}
	joined = storedMember{id: now.id, name: now.name, role: details.Role, password: now.password, passwordTag: now.passwordTag}
	c.tx.Exec(`INSERT INTO member (id, name, role, password, password_tag, totp_step) VALUES ($1, $2, $3, $4, $5, $6)`,
		joined.id, joined.name, string(joined.role), joined.password, joined.passwordTag, stepAt(c.tx.Now))
	return joined, true
}

func (c carrier) changeRole(was storedMember, role Role) {
	candidate := carryover.Candidate{
		Subject: was.name, Description: fmt.Sprintf("the role of %s changed from %s to %s", was.name, was.role, role),
		Same: role == was.role, Kinds: []string{"MEMBER_JOINED", "MEMBER_ROLE_CHANGED"}, Agrees: roleIs(role),
		GivesAccess: slices.ContainsFunc(rights[role], func(right Right) bool { return !was.role.May(right) }),
	}
	if role != Owner && c.isLastOwner(was) {
		candidate.Obstacle = lastOwnerObstacle
	}
	if c.accept(candidate) {
		c.tx.Swap(`UPDATE member SET role = $1 WHERE id = $2`, string(role), was.id)
	}
}

// changePassword reports whether the member ends up with the password that the replaced database has.
func (c carrier) changePassword(was, now storedMember) bool {
	same := now.password == was.password && now.passwordTag == was.passwordTag
	accepted := c.accept(carryover.Candidate{
		Subject: was.name, Description: fmt.Sprintf("the password of %s changed", was.name),
		Same: same, Kinds: []string{"PASSWORD_CHANGED", "ACCOUNT_RECOVERED"}, GivesAccess: true,
	})
	if accepted {
		c.tx.Swap(`UPDATE member SET password = $1, password_tag = $2 WHERE id = $3`, now.password, now.passwordTag, was.id)
	}
	return same || accepted
}

const unsealedObstacle = "it was not sealed with this installation's key"

func (c carrier) changeAuthenticator(was, now storedMember, removalObstacle string) {
	// Taking a factor away gives access too: to whoever has only the password.
	candidate := carryover.Candidate{
		Subject: was.name, Description: fmt.Sprintf("the authenticator app of %s was removed", was.name),
		Same: now.totp == was.totp, Kinds: []string{"TOTP_ENROLLED", "ACCOUNT_RECOVERED"}, GivesAccess: true,
		Agrees: func(e *carryover.Event) bool { return (e.Kind == "TOTP_ENROLLED") == (now.totp != "") },
	}
	if now.totp == "" {
		candidate.Obstacle = removalObstacle
	} else {
		candidate.Description = fmt.Sprintf("%s set up an authenticator app", was.name)
		if _, err := c.people.ring.Unseal("totp "+was.id, now.totp); err != nil {
			candidate.Obstacle = unsealedObstacle
		}
	}
	if c.accept(candidate) {
		c.tx.Swap(`UPDATE member SET totp = $1 WHERE id = $2`, now.totp, was.id)
	}
	// A code that was used stays used. No step past the next can have been accepted, and a forged one would lock the member out.
	c.tx.Exec(`UPDATE member SET totp_step = $1 WHERE id = $2 AND totp_step < $1`, min(now.totpStep, stepAt(c.tx.Now)+1), was.id)
}

func (c carrier) changePasskeys(was, now storedMember, removalObstacle string) {
	var removed, added []string
	for id := range was.passkeys {
		if _, stays := now.passkeys[id]; !stays {
			removed = append(removed, id)
		}
	}
	var obstacle string
	for id, sealed := range now.passkeys {
		count, genuine := c.signCount(was.id, sealed)
		earlier, known := was.passkeys[id]
		if !known {
			added = append(added, id)
			if !genuine {
				obstacle = unsealedObstacle
			}
		} else if earlierCount, _ := c.signCount(was.id, earlier); genuine && count > earlierCount {
			// The counter exposes a cloned passkey only if it never goes back.
			c.tx.Exec(`UPDATE passkey SET sealed = $1 WHERE member = $2 AND id = $3`, sealed, was.id, id)
		}
	}
	if c.accept(carryover.Candidate{
		Subject: was.name, Description: fmt.Sprintf("the passkeys of %s were removed", was.name), Same: len(removed) == 0,
		Kinds: []string{"PASSKEYS_REMOVED", "ACCOUNT_RECOVERED"}, UndoneBy: []string{"PASSKEY_ENROLLED"},
		GivesAccess: true, Obstacle: removalObstacle,
	}) {
		for _, id := range removed {
			c.tx.Exec(`DELETE FROM passkey WHERE member = $1 AND id = $2`, was.id, id)
		}
	}
	if c.accept(carryover.Candidate{
		Subject: was.name, Description: fmt.Sprintf("%s added a passkey", was.name), Same: len(added) == 0,
		Kinds: []string{"PASSKEY_ENROLLED", "PASSKEYS_REMOVED", "ACCOUNT_RECOVERED"}, GivesAccess: true, Obstacle: obstacle,
		Agrees: func(e *carryover.Event) bool { return e.Kind == "PASSKEY_ENROLLED" },
	}) {
		for _, id := range added {
			c.tx.Exec(`INSERT INTO passkey (member, id, sealed) VALUES ($1, $2, $3)`, was.id, id, now.passkeys[id])
		}
	}
}

// signCount returns a sealed passkey's use counter, and whether this installation sealed it for this member.
func (c carrier) signCount(memberID, sealed string) (count uint32, genuine bool) {
	text, err := c.people.ring.Unseal("passkey "+memberID, sealed)
	if err != nil {
		return 0, false
	}
	var credential webauthn.Credential
	err = stdjson.Unmarshal([]byte(text.Reveal()), &credential)
	return credential.Authenticator.SignCount, err == nil
}
