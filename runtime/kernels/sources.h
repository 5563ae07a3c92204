/* The texts of this folder's files, which the build embeds. */
#ifndef BTH_KERNELS_SOURCES_H
#define BTH_KERNELS_SOURCES_H

extern const char bth_source_arguments[];
extern const char bth_source_prelude[];
extern const char bth_source_attention[];
extern const char bth_source_attention_tiled[];
extern const char bth_source_attention_vector[];
extern const char bth_source_depthwise[];
extern const char bth_source_functions[];
extern const char bth_source_stage[];
extern const char bth_source_elementwise[];
extern const char bth_source_gather[];
extern const char bth_source_move[];
extern const char bth_source_pad[];
extern const char bth_source_product[];
extern const char bth_source_product_tiled[];
extern const char bth_source_product_vector[];
extern const char bth_source_reduce[];
extern const char bth_source_resize[];
extern const char bth_source_lrn[];
extern const char bth_source_scan[];
extern const char bth_source_scatter[];
extern const char bth_source_select[];
extern const char bth_source_trilu[];
extern const char bth_source_sampling[];
extern const char bth_source_grid_sample[];
extern const char bth_source_pool_indices[];
extern const char bth_source_window[];

#endif
