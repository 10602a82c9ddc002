"""The WeritasTrain module: annotate cases, train in a child process, and show what was learned."""
