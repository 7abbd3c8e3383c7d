"""Lark grammars, read exactly as Lark's LALR parser and contextual lexer read them.

In reading order: `loading` has Lark read the text; `lalr` and `tables` build the tables that Lark would; `patterns`,
`conditions` and `lexer` turn the terminals into an automaton with Python's regex meaning; `stretches` adds the ignored
text; `lexemes` cuts that into scanners; `viability` finds the tokens after which a stack can still finish; `analysis`
runs the last four; `rules` joins them into rules of the pushdown automaton; `part` is what callers use.

In this package a token is what Lark's lexer gives its parser, and never a model's token.
"""
