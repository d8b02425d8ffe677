package main

import "testing"

func TestIdentifyLicence(t *testing.T) {
	const bsd = "Redistribution and use in source\n  and binary forms, with or without modification, are permitted"
	for text, want := range map[string]string{
		"Permission is hereby granted,\r\nfree of charge, to any person": "MIT",
		bsd: "BSD-2-Clause",
		bsd + " ... may be used to endorse or promote products": "BSD-3-Clause",
		"GNU AFFERO GENERAL PUBLIC LICENSE":                     "",
		"":                                                      "",
	} {
		if got, known := identifyLicence(text); got != want || known != (want != "") {
			t.Errorf("%q is taken for %q (known: %t), want %q", text, got, known, want)
		}
	}
}
