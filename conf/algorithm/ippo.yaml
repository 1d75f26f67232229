name: ippo
