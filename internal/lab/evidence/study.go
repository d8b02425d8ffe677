package evidence

import (
	_ "embed"
	"fmt"

	"github.com/dungeonq/dungeonq/internal/audit/format"
	"github.com/dungeonq/dungeonq/internal/audit/verify"
	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/refusal"
	"github.com/dungeonq/dungeonq/internal/lab/study"
)

//go:embed study.html
var studyTemplate string

// StudyFacts are what a study adds to the verifier's result.
type StudyFacts struct {
	Study study.Results `json:"study"`
}

func isStudy(source verify.Source) bool { return source.Has(study.ProtocolFile) }

// verifyStudy scores the transcripts again, and requires the stated results to be the same.
func verifyStudy(source verify.Source) (verify.Result, error) {
	if !source.Has(study.ResultsFile) {
		return verify.Result{}, format.ErrFile.Withf(
			"There is no %s. If the study was stopped, run it again to resume it.", study.ResultsFile)
	}
	var frozen study.Frozen
	protocolDigest, err := load(source, study.ProtocolFile, &frozen)
	if err != nil {
		return verify.Result{}, err
	}
	resultsDigest, err := load(source, study.ResultsFile, new(study.Results))
	if err != nil {
		return verify.Result{}, err
	}
	results, err := study.Score(&frozen, func(name string, transcript *study.Transcript) error {
		return loadTranscript(source, name, transcript)
	})
	if refusal.Code(err) != "" {
		return verify.Result{}, err
	}
	if err != nil {
		return verify.Result{}, format.ErrLink.Withf("%v.", err)
	}
	if protocolDigest != results.Protocol || resultsDigest != canon.Digest(results) {
		return verify.Result{}, format.ErrLink.Withf("%s is not what the protocol and transcripts give.", study.ResultsFile)
	}
	source.Contents.Embed(study.ResultsFile, canon.JSON(results))
	source.Contents.SetSection(verify.Section{Template: studyTemplate, Data: results})
	return verify.Result{
		OtherFacts: canon.JSON(StudyFacts{Study: results}),
		Checked: []string{
			fmt.Sprintf("Every assigned run (%d) is here, under one frozen protocol.", len(frozen.Assignments())),
			"Every count, interval and test follows from the transcripts. Gate: " + results.Gate + ".",
		},
		NotProven: []string{
			"Who or what took part, and that no other study was run and left out. Scripted participants test only the instrument.",
		},
	}, nil
}

func loadTranscript(source verify.Source, name string, transcript *study.Transcript) error {
	digest, err := load(source, name, transcript)
	if err != nil {
		return err
	}
	if digest != canon.Digest(transcript) {
		return format.ErrInvalid.Withf("%s does not have exactly the fields of a transcript.", name)
	}
	return nil
}
