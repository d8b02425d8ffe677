package evidence

import (
	"cmp"
	"fmt"

	"github.com/dungeonq/dungeonq/internal/canon"
	"github.com/dungeonq/dungeonq/internal/record"
	"github.com/dungeonq/dungeonq/internal/study"
)

func isStudy(s source) bool { return s.has(study.ProtocolFile) }

func verifyStudy(s source) (Report, error) {
	if !s.has(study.ResultsFile) {
		return Report{}, errFile.Saying("There is no %s. If the study was stopped, run it again to resume it.", study.ResultsFile)
	}
	var frozen study.Frozen
	digest, errProtocol := s.load(study.ProtocolFile, &frozen)
	stated, errResults := s.load(study.ResultsFile, new(study.Results))
	if err := cmp.Or(errProtocol, errResults); err != nil {
		return Report{}, err
	}
	results, err := study.Score(&frozen, func(name string, t *study.Transcript) error {
		digest, err := s.load(name, t)
		return cmp.Or(err, need(digest == canon.Digest(t), errInvalid, "%s has other fields than a transcript's.", name))
	})
	if err != nil && record.Code(err) == "" {
		err = errLink.Saying("%v.", err)
	}
	if err := cmp.Or(err, need(digest == results.Protocol && stated == canon.Digest(results), errLink,
		"%s is not what the protocol and transcripts give.", study.ResultsFile)); err != nil {
		return Report{}, err
	}
	s.kept.embed(study.ResultsFile, canon.JSON(results))
	return Report{
		Study: &results,
		Checked: []string{
			fmt.Sprintf("Every assigned run (%d) is here, under one frozen protocol.", len(frozen.Assignments())),
			"Every count, interval and test follows from the transcripts. Gate: " + results.Gate + ".",
		},
		NotProven: []string{
			"Who or what took part, and that no other study was run and left out. Scripted participants test only the instrument.",
		},
	}, nil
}
