package mcp

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dungeonq/dungeonq/internal/base/canon"
	"github.com/dungeonq/dungeonq/internal/base/schema"
)

// fixedResults holds the results that do not depend on the request. They are encoded once.
type fixedResults struct {
	initialize      map[string][]byte // by revision
	toolsList       []byte
	modernToolsList []byte
	discover        []byte
	// modernCommon is the members that every result of the later era has, each followed by a comma.
	modernCommon []byte
}

type initializeResult struct {
	Revision     string         `json:"protocolVersion"`
	Capabilities capabilities   `json:"capabilities"`
	Server       implementation `json:"serverInfo"`
	Instructions string         `json:"instructions,omitempty"`
}

type capabilities struct {
	Tools struct{} `json:"tools"`
}

// modernResult is what every result of the later era has.
type modernResult struct {
	Meta struct {
		Server implementation `json:"io.modelcontextprotocol/serverInfo"`
	} `json:"_meta"`
	Type string `json:"resultType"`
}

type cacheHints struct {
	TTLMillis int    `json:"ttlMs"`
	Scope     string `json:"cacheScope"`
}

type discoverResult struct {
	modernResult
	cacheHints
	Revisions    []string     `json:"supportedVersions"`
	Capabilities capabilities `json:"capabilities"`
	Instructions string       `json:"instructions,omitempty"`
}

type toolsListResult struct {
	Tools []listedTool `json:"tools"`
}

type modernToolsListResult struct {
	modernResult
	cacheHints
	toolsListResult
}

type listedTool struct {
	Annotations annotations    `json:"annotations"`
	Description string         `json:"description,omitempty"`
	Input       jsontext.Value `json:"inputSchema"`
	Name        string         `json:"name"`
	Output      jsontext.Value `json:"outputSchema,omitzero"`
}

type annotations struct {
	ReadOnly    bool `json:"readOnlyHint"`
	Destructive bool `json:"destructiveHint"`
	Idempotent  bool `json:"idempotentHint"`
}

func encodeFixedResults(server implementation, instructions string, tools []schema.Tool) fixedResults {
	var list toolsListResult
	for _, t := range tools {
		list.Tools = append(list.Tools, listedTool{
			Name: t.Name, Description: t.Description, Input: t.Input, Output: t.Output,
			Annotations: annotations{ReadOnly: t.ReadOnly, Idempotent: true},
		})
	}
	modern := modernResult{Type: "complete"}
	modern.Meta.Server = server
	common := canon.JSON(modern)
	// The tools depend on the client's token, so no cache may keep or share them.
	uncached := cacheHints{TTLMillis: 0, Scope: "private"}

	results := fixedResults{
		initialize:      map[string][]byte{},
		toolsList:       canon.JSON(list),
		modernToolsList: canon.JSON(modernToolsListResult{modern, uncached, list}),
		discover: canon.JSON(discoverResult{
			modernResult: modern, cacheHints: uncached, Revisions: revisions, Instructions: instructions,
		}),
		modernCommon: append(common[1:len(common)-1], ','), // without the braces
	}
	for _, revision := range revisions {
		if !isModern(revision) {
			results.initialize[revision] = canon.JSON(initializeResult{Revision: revision, Server: server, Instructions: instructions})
		}
	}
	return results
}
