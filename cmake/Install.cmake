# What `cmake --install` puts where.
install(TARGETS warpqd warpq-worker warpq)
