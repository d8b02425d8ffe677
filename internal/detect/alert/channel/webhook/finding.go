package webhook

import (
	"cmp"
	"strings"

	"github.com/dungeonq/dungeonq/internal/detect/alert"
	"github.com/dungeonq/dungeonq/internal/detect/alert/channel"
)

// These values are defined by the Open Cybersecurity Schema Framework (OCSF).
const (
	ocsfVersion = "1.8.0"

	categoryFindings      = 2
	classDetectionFinding = 2004

	activityCreate = 1
	activityUpdate = 2

	severityInformational = 1
	severityMedium        = 3
	severityHigh          = 4
)

type finding struct {
	ClassUID    int               `json:"class_uid"`
	CategoryUID int               `json:"category_uid"`
	ActivityID  int               `json:"activity_id"`
	TypeUID     int               `json:"type_uid"`
	SeverityID  int               `json:"severity_id"`
	Time        int64             `json:"time"`
	Message     string            `json:"message"`
	Metadata    metadata          `json:"metadata"`
	Info        findingInfo       `json:"finding_info"`
	Unmapped    map[string]string `json:"unmapped"` // the alert's facts, by label
}

type metadata struct {
	Version string  `json:"version"`
	UID     string  `json:"uid"`
	Product product `json:"product"`
}

type product struct {
	Name string `json:"name"`
}

type findingInfo struct {
	UID         string `json:"uid"`
	Title       string `json:"title"`
	Description string `json:"desc"`
	URL         string `json:"src_url,omitzero"`
}

// newFinding treats an incident as one finding: the first contact creates it, and every later
// alert updates it. An alert that belongs to no incident is a finding of its own.
func newFinding(m alert.Message) finding {
	activity := activityCreate
	if m.Incident != "" && m.Topic != alert.Contact {
		activity = activityUpdate
	}
	facts := map[string]string{}
	for _, fact := range m.Facts {
		facts[strings.ReplaceAll(strings.ToLower(fact.Label), " ", "_")] = channel.FactValue(fact)
	}
	title := channel.Defang(m.Title)
	description := strings.Join(channel.Lines(m), "\n")
	return finding{
		ClassUID:    classDetectionFinding,
		CategoryUID: categoryFindings,
		ActivityID:  activity,
		TypeUID:     classDetectionFinding*100 + activity,
		SeverityID:  severityOf(m.Topic),
		Time:        m.At,
		Message:     title,
		Metadata:    metadata{Version: ocsfVersion, UID: m.ID, Product: product{Name: "DungeonQ"}},
		Info:        findingInfo{UID: cmp.Or(m.Incident, m.ID), Title: title, Description: description, URL: m.Link},
		Unmapped:    facts,
	}
}

func severityOf(topic alert.Topic) int {
	switch topic {
	case alert.Contact, alert.Update, alert.Unapplied:
		return severityHigh
	case alert.Heartbeat, alert.Test:
		return severityInformational
	default:
		return severityMedium
	}
}
