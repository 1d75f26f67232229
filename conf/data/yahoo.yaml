source: yahoo
