/* A user as the scheduler sees them. */
#ifndef WARPQ_SERVER_CORE_SHARE_H
#define WARPQ_SERVER_CORE_SHARE_H

/* It starts as zeros. The caller owns it, and keeps it in place for good. */
struct share {
    double used_s; /* GPUs times seconds. */
};

#endif
